/** What the protocols share. It is exported to them and to the command alone. */
module dev.verbena.common {
    requires transitive dev.verbena.core;
    requires jdk.net;

    exports dev.verbena.common to
            dev.verbena.ipoib,
            dev.verbena.iser,
            dev.verbena.nfs,
            dev.verbena.sdp,
            dev.verbena.cli;
}
