/**
 * RoCEv2: the InfiniBand transport and its communication manager (CM), over UDP.
 *
 * <p>Each package uses only those before it: {@code wire} (packet formats), {@code port} (the socket and the transmit path), {@code rc}
 * and {@code ud} (the two transport services), {@code cm}, and this one, which puts them together. {@code PacketDispatcher} checks
 * each arriving packet and hands it to its queue pair (QP) or to the CM. No class knows whether its sockets and clock are real.
 */
@NullMarked
package dev.verbena.roce;

import org.jspecify.annotations.NullMarked;
