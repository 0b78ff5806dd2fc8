/** SCSI disks over iSER and over plain iSCSI: a target and an initiator. */
module dev.verbena.iser {
    requires transitive dev.verbena.core;
    requires dev.verbena.common;

    exports dev.verbena.iser;
}
