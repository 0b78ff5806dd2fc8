package dev.verbena.soft;

import org.jspecify.annotations.Nullable;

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
    SHM_CONNECTIONS("shm.connections", true, Link.STREAMS),
    SHM_DOORBELLS("shm.doorbells", true, Link.STREAMS),
    DROPPED_HANDSHAKES("dropped.handshakes", false, Link.STREAMS),
    DROPPED_REQUESTS("dropped.requests", false),
    WIRE_PACKETS_IN("wire.packets_in", true, Link.PACKETS),
    WIRE_PACKETS_OUT("wire.packets_out", true, Link.PACKETS),
    WIRE_TIMEOUTS("wire.timeouts", true, Link.PACKETS),
    WIRE_NOT_READY("wire.not_ready", true, Link.PACKETS),
    WIRE_FORWARDED("wire.forwarded", false, Link.PACKETS),
    DROPPED_DUPLICATES("dropped.duplicates", true, Link.PACKETS),
    DROPPED_OUT_OF_ORDER("dropped.out_of_order", true, Link.PACKETS),
    DROPPED_NO_RECEIVE("dropped.no_receive", true, Link.PACKETS),
    DROPPED_TOO_LONG("dropped.too_long", true, Link.PACKETS),
    DROPPED_MALFORMED("dropped.malformed", false, Link.PACKETS),
    DROPPED_CORRUPT("dropped.corrupt", false, Link.PACKETS),
    DROPPED_MISADDRESSED("dropped.misaddressed", false, Link.PACKETS),
    DROPPED_UNFORWARDED("dropped.unforwarded", false, Link.PACKETS),
    DROPPED_UNSENT("dropped.unsent", false, Link.PACKETS);

    final String key;
    final boolean perQueuePair;

    /** The one kind of device that has it, or null. */
    final @Nullable Link only;

    Counter(String key, boolean perQueuePair) {
        this(key, perQueuePair, null);
    }

    Counter(String key, boolean perQueuePair, @Nullable Link only) {
        this.only = only;
        this.key = key;
        this.perQueuePair = perQueuePair;
    }

    /** What a device runs on. */
    public enum Link {
        STREAMS,
        PACKETS
    }
}
