/**
 * iWARP over TCP: MPA (RFC 5044, 6581), DDP (RFC 5041) and RDMAP (RFC 5040, 7306).
 *
 * <p>An {@code MpaInitiator} or an {@code MpaResponder} exchanges the start-up frames, and hands its {@code BufferedSocket} to an
 * {@code RdmapStream}. That moves bytes between the socket and the protocol state machines, which do no I/O and read no clock: the
 * {@code Framer} on the way out, the {@code Deframer} and the {@code DdpReceiver} on the way in.
 */
@NullMarked
package dev.verbena.iwarp;

import org.jspecify.annotations.NullMarked;
