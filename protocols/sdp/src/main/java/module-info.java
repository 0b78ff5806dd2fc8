/** The JDK's sockets and channels over RDMA, by the Sockets Direct Protocol. */
module dev.verbena.sdp {
    requires transitive dev.verbena.core;
    requires java.instrument;
    requires dev.verbena.common;
    requires dev.verbena.soft;

    exports dev.verbena.sdp;
    exports dev.verbena.sdp.premain to
            java.instrument;
}
