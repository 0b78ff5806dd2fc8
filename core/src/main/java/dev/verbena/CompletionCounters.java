package dev.verbena;

import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a queue pair has completed, counted where completions are polled. Readers may lag a little. */
final class CompletionCounters {
    private static final Opcode[] OPCODES = Opcode.values();
    private static final Status[] STATUSES = Status.values();

    // Sends and receives may be polled by two threads, so they share no element.
    private final long[] messages = new long[OPCODES.length];
    private final long[] bytes = new long[OPCODES.length];
    private final long[] failedSends = new long[STATUSES.length];
    private final long[] failedReceives = new long[STATUSES.length];

    private long flushedSends;
    private long flushedReceives;

    /** Whether one side chose to end the queue pair. What is flushed then has not failed: a receiver always has receives posted. */
    private volatile boolean hasEndedInOrder;

    /** A provider reports the end before it flushes. */
    void onEnded(Reason reason) {
        hasEndedInOrder = reason == Reason.DISCONNECTED || reason == Reason.CLOSED;
    }

    @SuppressWarnings("EnumOrdinal")
    void count(Opcode opcode, Status status, long length) {
        if (status == Status.SUCCESS) {
            messages[opcode.ordinal()]++;
            bytes[opcode.ordinal()] += length;
        } else if (status == Status.FLUSHED && hasEndedInOrder) {
            if (opcode.isReceive()) {
                flushedReceives++;
            } else {
                flushedSends++;
            }
        } else {
            (opcode.isReceive() ? failedReceives : failedSends)[status.ordinal()]++;
        }
    }

    void addTo(Map<String, Long> counters) {
        for (int i = 0; i < OPCODES.length; i++) {
            String group = groupOf(OPCODES[i]);
            if (group != null) {
                counters.merge(group + ".messages", messages[i], Long::sum);
                counters.merge(group + ".bytes", bytes[i], Long::sum);
            }
        }
        counters.merge("flushed", flushedSends + flushedReceives, Long::sum);
        for (int i = 0; i < STATUSES.length; i++) {
            if (STATUSES[i] != Status.SUCCESS) {
                counters.merge(nameOf("failed", STATUSES[i]), failedSends[i] + failedReceives[i], Long::sum);
            }
        }
    }

    static String nameOf(String group, Enum<?> cause) {
        return group + '.' + cause.name().toLowerCase(Locale.ROOT);
    }

    private static @Nullable String groupOf(Opcode opcode) {
        return switch (opcode) {
            case NOP -> null;
            case SEND, SEND_WITH_IMMEDIATE, SEND_WITH_INVALIDATE -> "send";
            case WRITE, WRITE_WITH_IMMEDIATE -> "write";
            case READ -> "read";
            case FETCH_AND_ADD, COMPARE_AND_SWAP -> "atomic";
            case RECEIVE, RECEIVE_WITH_IMMEDIATE, RECEIVE_WITH_INVALIDATE, RECEIVE_WRITE_WITH_IMMEDIATE -> "receive";
        };
    }
}
