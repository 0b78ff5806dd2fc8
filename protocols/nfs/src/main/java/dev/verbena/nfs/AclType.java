package dev.verbena.nfs;

/** The two POSIX access control lists that a file can have, in the order in which they travel. */
public enum AclType {
    /** Decides who may use the file. */
    ACCESS,
    /** Belongs to a directory, and is inherited by what is made in it. */
    DEFAULT
}
