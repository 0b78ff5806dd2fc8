package dev.verbena.rdmacore.adapter;

import static dev.verbena.rdmacore.ffi.Constants.ETIMEDOUT;

import dev.verbena.rdmacore.ffi.CallFailed;

/**
 * The timeouts for resolving one address. Linux misses an ARP reply that comes before it has begun to wait, and may not look again
 * until the wait ends. So the first wait is short, and longer ones follow.
 */
public final class ResolveTimeouts {
    private static final int FIRST_MILLIS = 100;
    private static final int LONGEST_MILLIS = 2000;

    private long leftMillis;
    private int nextMillis;

    public ResolveTimeouts(int totalMillis) {
        leftMillis = totalMillis;
        nextMillis = Math.clamp(totalMillis / 4, 1, FIRST_MILLIS);
    }

    public int next() {
        int millis = nextMillis;
        nextMillis = Math.min(2 * millis, LONGEST_MILLIS);
        leftMillis -= millis;
        return millis;
    }

    /** Repeats a blocking attempt while it times out, until the waits add up to the total or more. */
    void repeat(Attempt attempt) throws CallFailed {
        while (true) {
            try {
                attempt.resolve(next());
                return;
            } catch (CallFailed e) {
                if (e.errno != ETIMEDOUT || leftMillis <= 0) {
                    throw e;
                }
            }
        }
    }

    interface Attempt {
        void resolve(int millis) throws CallFailed;
    }
}
