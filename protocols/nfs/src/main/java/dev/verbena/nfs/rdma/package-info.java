/** RPC-over-RDMA version 1 (RFC 8166, 8797). */
@NullMarked
package dev.verbena.nfs.rdma;

import org.jspecify.annotations.NullMarked;
