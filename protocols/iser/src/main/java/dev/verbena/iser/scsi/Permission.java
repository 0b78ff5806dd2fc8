package dev.verbena.iser.scsi;

/** What a session may do with a disk. */
public enum Permission {
    /** The LUN looks absent. */
    NONE,
    READ,
    WRITE
}
