/**
 * RoCEv2: the InfiniBand transport and its connection manager, over UDP.
 *
 * <p>Packets come in through the {@code Inlet}, which checks them and hands each to its queue pair or to the {@code Manager}.
 * They go out through the {@code Emitter}. A reliable queue pair is a {@code Requester} and a {@code Responder}, and the {@code
 * Rota} gives the queue pairs their turns to send. None of these knows whether its port and clock are real.
 */
@NullMarked
package dev.verbena.roce;

import org.jspecify.annotations.NullMarked;
