package dev.verbena.soft;

import java.util.ArrayList;
import java.util.List;

/** The {@link PolledTransport}s that a worker polls. Every other one is armed. Guarded by the worker's lock. */
final class PolledTransports {
    /** A transport is dropped after one or two of these without work. */
    private static final long SWEEP_NANOS = 10_000_000;

    private final List<PolledTransport> polled = new ArrayList<>();
    private boolean armed;
    private long sweptAt;

    boolean isEmpty() {
        return polled.isEmpty();
    }

    void add(PolledTransport transport) {
        transport.wasUsed = true;
        if (transport.index < 0) {
            transport.index = polled.size();
            polled.add(transport);
            transport.disarm();
        }
    }

    /** The last one takes its place. During {@link #progress}, that one may have to wait for the next iteration. */
    void remove(PolledTransport transport) {
        if (transport.index >= 0) {
            PolledTransport last = polled.getLast();
            last.index = transport.index;
            polled.set(last.index, last);
            polled.removeLast();
            transport.index = -1;
        }
    }

    int progress() {
        int count = 0;
        for (int index = 0; index < polled.size(); index++) {
            PolledTransport transport = polled.get(index);
            int done = transport.progress();
            if (done > 0) {
                transport.wasUsed = true;
                count += done;
            }
        }
        return count;
    }

    /** Returns false if the worker must not sleep. */
    boolean arm() {
        armed = true;
        for (int index = 0; index < polled.size(); index++) {
            if (!polled.get(index).arm()) {
                return false;
            }
        }
        return true;
    }

    void disarm() {
        if (armed) {
            armed = false;
            for (int index = 0; index < polled.size(); index++) {
                polled.get(index).disarm();
            }
        }
    }

    /** Arms and drops those that have had no work since the last sweep, if one is due. */
    void sweep(long now) {
        if (Math.abs(now - sweptAt) < SWEEP_NANOS) {
            return;
        }
        sweptAt = now;
        for (int index = polled.size() - 1; index >= 0; index--) {
            PolledTransport transport = polled.get(index);
            if (!transport.wasUsed && transport.arm()) {
                remove(transport);
            }
            transport.wasUsed = false;
        }
    }
}
