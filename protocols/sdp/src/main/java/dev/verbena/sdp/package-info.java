/** The JDK's sockets and channels over RDMA, by the Sockets Direct Protocol. */
@NullMarked
package dev.verbena.sdp;

import org.jspecify.annotations.NullMarked;
