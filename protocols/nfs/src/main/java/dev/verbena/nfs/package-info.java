/** NFS over RDMA and TCP. {@link dev.verbena.nfs.NfsServer} serves a {@link dev.verbena.nfs.Volume}, and {@link dev.verbena.nfs.NfsClient} mounts one. */
@NullMarked
package dev.verbena.nfs;

import org.jspecify.annotations.NullMarked;
