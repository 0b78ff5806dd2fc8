/**
 * iWARP over TCP: MPA (RFC 5044, 6581), DDP (RFC 5041) and RDMAP (RFC 5040, 7306).
 *
 * <p>An {@code Initiator} or a {@code Responder} exchanges the start-up frames, and hands its {@code Wire} to an {@code
 * RdmaStream}. That moves bytes between the socket and the protocol machines, which do no I/O and read no clock: the
 * {@code Framer} on the way out, the {@code Deframer} and the {@code Receiver} on the way in.
 */
@NullMarked
package dev.verbena.iwarp;

import org.jspecify.annotations.NullMarked;
