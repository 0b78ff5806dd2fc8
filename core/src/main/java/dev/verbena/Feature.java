package dev.verbena;

/** Something that only some devices can do. A call that needs a missing one throws {@link UnsupportedFeatureException}. */
public enum Feature {
    SHARED_RECEIVE_QUEUES,
    SEND_WITH_INVALIDATE,
    SEND_WITH_IMMEDIATE,
    WRITE_WITH_IMMEDIATE,
    /** Fetch-and-add and compare-and-swap. */
    ATOMICS,
    /** Datagram queue pairs, address handles, and the look-up of datagram services. */
    DATAGRAMS,
    MULTICAST,
    /** Queue pairs can be connected by {@link QueuePair#modify}, without the connection manager. */
    MANUAL_CONNECTION,
    /** Connections can name a raw InfiniBand service ID in place of a port. */
    SERVICE_IDS,
    /** A Send that finds no receive is tried again. Without this it ends the connection. */
    RECEIVER_NOT_READY_RETRY,
    /** A Send or Write completes when the peer has it. Without this it completes when its buffer may be reused. */
    ACKNOWLEDGED_COMPLETIONS,
    /**
     * A grant of {@link QueuePair#share} admits no other queue pair's peer. Without this it admits every peer of the domain that has the
     * key. {@link Connection#share} admits one peer either way.
     */
    EXCLUSIVE_GRANTS,
    /** Closing a grant also stops a Read that is under way. Without this that Read may finish, with later contents. */
    IMMEDIATE_REVOCATION,
    /** A Read of no bytes is served at any time. Without this it may end the connection, so a {@link Connection} sends none. */
    EMPTY_READS,
    /**
     * Both ends learn why a connection failed, and which request failed. Without this a failure or an abort may show only as
     * flushed work, with {@link Reason#CONNECTION_LOST} or even {@link Reason#DISCONNECTED}.
     */
    EXPLAINED_FAILURES,
    /** The device listens on TCP ports, and can {@linkplain AcceptorOptions#withPlainStreams share} them with another protocol. */
    PLAIN_STREAMS,
    /** The device finds the dead peer of an idle queue pair. Without this, a {@link Connection} sends probes while a thread waits on it. */
    KEEP_ALIVE,
    /** {@link QueuePairType#UNRELIABLE} queue pairs. */
    UNRELIABLE_CONNECTIONS,
    /** Requests that never reach the wire: {@link SendQueue#nop}, {@link StagedSend#failing} and {@link StagedReceive#failing}. */
    LOCAL_REQUESTS,
    /** Grants under a key of the caller's choice: {@link Region#shareAs} and {@link QueuePair#shareAs}. */
    CHOSEN_KEYS,
    /** {@link Region#revoke}. */
    REGION_REVOCATION,
    /** {@link CompletionQueue#resize}. */
    COMPLETION_QUEUE_RESIZE,
    /** {@link Attribute#REMOTE_ACCESS}, {@link QueuePairOptions#withLengthErrors} and {@link Event.CommunicationEstablished}. */
    RESPONDER_CONTROLS,
    /**
     * The range that a Read fills takes only that Read's data. Without this, as on an iWARP adapter, every peer of the domain that guesses
     * its key can write there until the Read completes. So keep peers that distrust each other in different domains.
     */
    PROTECTED_READ_SINKS
}
