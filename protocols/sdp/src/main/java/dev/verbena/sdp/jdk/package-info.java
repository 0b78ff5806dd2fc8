/** The JDK's sockets, channels and selectors, each on SDP or on TCP as the rules say. */
@NullMarked
package dev.verbena.sdp.jdk;

import org.jspecify.annotations.NullMarked;
