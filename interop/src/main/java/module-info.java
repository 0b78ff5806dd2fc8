/** Peers for rdma-core's stock programs, written with the public API alone. */
module dev.verbena.interop {
    requires dev.verbena.ipoib;
    requires dev.verbena.core;
    requires dev.verbena.nfs;
}
