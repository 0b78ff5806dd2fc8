package dev.verbena;

/** A quantity that a device or a queue bounds. A call that goes beyond one throws {@link LimitExceededException}. */
public enum Limit {
    /** Bytes in one region. */
    REGION_SIZE,
    /** Bytes in one Send, Write or Read. */
    MESSAGE_SIZE,
    /** Bytes in one datagram. */
    DATAGRAM_SIZE,
    /** Outstanding requests on one send or receive queue. */
    QUEUE_DEPTH,
    /** Entries in one completion queue. */
    COMPLETION_QUEUE_DEPTH,
    /** Scatter/gather segments in one request. */
    SEGMENTS,
    /** Bytes in one inline request. */
    INLINE_SIZE,
    /** Reads and atomics in flight on one queue pair, in each direction. */
    READ_DEPTH,
    /** Bytes of private data in a request to connect. */
    CONNECT_PRIVATE_DATA,
    /** The same in a request that names a raw service ID. */
    SERVICE_ID_PRIVATE_DATA,
    /** Bytes of private data in an acceptance. */
    ACCEPT_PRIVATE_DATA,
    /** Bytes of private data in a rejection. */
    REJECT_PRIVATE_DATA,
    /** Bytes of private data in the look-up of a datagram service. */
    LOOK_UP_PRIVATE_DATA,
    /** Bytes of private data in the answer to a look-up, or in its rejection. */
    ANSWER_PRIVATE_DATA,
    /** Open queue pairs on one device. */
    QUEUE_PAIRS,
    /** Open grants on one device. */
    GRANTS
}
