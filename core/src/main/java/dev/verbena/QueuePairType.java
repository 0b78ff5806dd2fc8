package dev.verbena;

/** The service that a queue pair gives. */
public enum QueuePairType {
    /** Connected to one peer: every message arrives once and in order, or the connection ends. */
    RELIABLE,
    /** Single packets to any peer, which may be lost. Needs {@link Feature#DATAGRAMS}. */
    DATAGRAM,
    /**
     * Connected to one peer by {@link QueuePair#modify}, for Sends and Writes that nobody acknowledges. A message that loses a packet is
     * dropped. Needs {@link Feature#UNRELIABLE_CONNECTIONS}.
     */
    UNRELIABLE
}
