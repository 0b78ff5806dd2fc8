/** SDP itself, as OFED spoke it: a stream of bytes on a queue pair. */
@NullMarked
package dev.verbena.sdp.stream;

import org.jspecify.annotations.NullMarked;
