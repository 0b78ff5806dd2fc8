package dev.verbena.soft;

/** What a software device counts, beside what the core counts for every provider. docs/observing.md explains each. */
public enum Counter {
    WIRE_BYTES_IN("wire.bytes_in", true),
    WIRE_BYTES_OUT("wire.bytes_out", true),
    WIRE_RETRIES("wire.retries", true),
    SERVED_READS("served.reads", true),
    SERVED_READ_BYTES("served.read_bytes", true),
    SERVED_WRITE_BYTES("served.write_bytes", true),
    SERVED_ATOMICS("served.atomics", true),
    ERRORS_SENT("errors.sent", true),
    ERRORS_RECEIVED("errors.received", true),
    DROPPED_HANDSHAKES("dropped.handshakes", false),
    DROPPED_REQUESTS("dropped.requests", false);

    final String key;
    final boolean perQueuePair;

    Counter(String key, boolean perQueuePair) {
        this.key = key;
        this.perQueuePair = perQueuePair;
    }
}
