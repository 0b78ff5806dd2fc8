package dev.verbena;

/** The service that a queue pair gives. */
public enum QueuePairType {
    /** Connected to one peer: every message arrives once and in order, or the connection ends. */
    RELIABLE,
    /** Single packets to any peer, which may be lost. Needs {@link Feature#DATAGRAMS}. */
    DATAGRAM
}
