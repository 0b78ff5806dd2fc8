/**
 * The Reliable Connection (RC) service. An {@code RcQueuePair} has a {@code Requester}, which sends the work requests of the send
 * queue, and a {@code Responder}, which executes the peer's requests. PSNs have 24 bits on the wire, and are held here as
 * {@code long} counts that do not wrap. All state is guarded by the worker's lock.
 */
@NullMarked
package dev.verbena.roce.rc;

import org.jspecify.annotations.NullMarked;
