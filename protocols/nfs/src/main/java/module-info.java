/** NFS over RDMA and TCP: a server and a client. */
module dev.verbena.nfs {
    requires transitive dev.verbena.core;
    requires dev.verbena.common;
    requires jdk.security.auth;

    exports dev.verbena.nfs;
}
