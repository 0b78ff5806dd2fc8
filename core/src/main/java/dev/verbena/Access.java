package dev.verbena;

/** What a {@link Grant} lets a peer do. */
public enum Access {
    REMOTE_READ,
    REMOTE_WRITE,
    /** Needs {@link Feature#ATOMICS}. */
    REMOTE_ATOMIC
}
