package dev.verbena;

/** What carries the data of a {@link QueuePair}. */
public enum DataPath {
    /** Memory that two ends on one host share. */
    SHARED_MEMORY,
    /** A TCP socket, as with software iWARP. */
    TCP,
    /** A UDP socket, as with software RoCE. */
    UDP,
    /** A device of the kernel or in hardware. */
    ADAPTER
}
