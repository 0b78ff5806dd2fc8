/** What the software devices share. Its packages are for Verbena's own modules, and promise nothing to others. */
module dev.verbena.soft {
    requires transitive dev.verbena.core;
    requires jdk.net;

    exports dev.verbena.soft to
            dev.verbena.iwarp,
            dev.verbena.roce,
            dev.verbena.testkit;
    exports dev.verbena.soft.capture to
            dev.verbena.iwarp,
            dev.verbena.roce;
    exports dev.verbena.soft.net to
            dev.verbena.iwarp,
            dev.verbena.roce,
            dev.verbena.sdp,
            dev.verbena.testkit;
    exports dev.verbena.soft.shm to
            dev.verbena.iwarp,
            dev.verbena.sdp;
    exports dev.verbena.soft.fault to
            dev.verbena.run,
            dev.verbena.testkit;
}
