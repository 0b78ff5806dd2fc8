package dev.verbena.soft;

/**
 * Says when a worker that polls rings in memory must also read the clock and ask its sockets. Each of those takes longer than polling a ring.
 *
 * <p>Pollers race for the time, which only costs accuracy. The rest is guarded by the worker's lock.
 */
final class PollPacer {
    /** Quiet sockets are asked this often. */
    private static final long SOCKET_INTERVAL_NANOS = 10_000;

    /** How long after its last event a socket is expected to have more. */
    private static final long SOCKETS_BUSY_NANOS = 100_000;

    private static final int MAX_POLLS_WITHOUT_CLOCK = 15;

    private volatile long time;
    private int pollsWithoutClock;
    private long socketsAskedAt;
    private long socketsBusyAt;

    PollPacer(long now) {
        socketsAskedAt = now;
        socketsBusyAt = now;
    }

    /** Counts a poll, and returns whether it can do with the last {@link #time}. */
    boolean mayReuseTime() {
        return --pollsWithoutClock >= 0;
    }

    long time() {
        return time;
    }

    /** Only a fast loop over rings gets to reuse the time. */
    void onClockRead(long now, boolean pollsRings) {
        pollsWithoutClock = pollsRings && now - time < SOCKET_INTERVAL_NANOS ? MAX_POLLS_WITHOUT_CLOCK : 0;
        time = now;
    }

    boolean areSocketsDue(long now) {
        return now - socketsAskedAt >= SOCKET_INTERVAL_NANOS || now - socketsBusyAt < SOCKETS_BUSY_NANOS;
    }

    void makeSocketsDue(long now) {
        socketsAskedAt = now - SOCKET_INTERVAL_NANOS;
    }

    void onSocketsAsked(long now, boolean hadEvents) {
        socketsAskedAt = now;
        if (hadEvents) {
            socketsBusyAt = now;
        }
    }
}
