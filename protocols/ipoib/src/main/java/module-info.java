/** IP over RDMA queue pairs, and a Linux interface for it. */
module dev.verbena.ipoib {
    requires transitive dev.verbena.core;
    requires dev.verbena.common;

    exports dev.verbena.ipoib;
}
