package dev.verbena;

/**
 * Says whether a thread that polls should yield its core between looks. Any thread may use it. It only steers the polling, so a lost update does no harm.
 *
 * <p>A yield lets a peer run that waits for the same core, and costs less than a sleep and a wake-up. But if a busy process waits too, each yield hands
 * that process a whole time slice. A poller cannot see whom a slow yield has served, so it goes by the result. When yields are slow, it does without
 * them for one period, and measures how fast its work gets done that way. It then yields for as long as that gets more done.
 *
 * <p>Pollers that do not yield make the yields of others slow, so each would keep the others from ever yielding again. A period therefore ends on a
 * multiple of {@link #PERIOD_NANOS}, which is the same moment for all threads and processes of a host.
 */
final class YieldPolicy {
    /** A yield that takes this long has waited out another thread's turn. It is less than any time slice. */
    static final long SLOW_NANOS = 500_000;

    /** About 134 ms. Finding that yields still do not pay takes two time slices of it. */
    static final long PERIOD_NANOS = 1 << 27;

    /** A single slow yield may be a pause of the collector or the hypervisor. A second within this time is not. */
    static final long REPEAT_NANOS = 5_000_000;

    /** How far yielding can get ahead, which is how long it goes on once a busy process has started. */
    static final long MAX_LEAD_NANOS = 200_000_000;

    /** A measurement loses half its worth in this time. So it is repeated, and a tie goes against yielding. */
    static final long HALF_LIFE_NANOS = 2_000_000_000;

    /** Work that was slower than this was waiting for something else than a core. */
    static final long MAX_NANOS_EACH = 1_000_000;

    /** The work that has been done since {@link #countedSince}. */
    private long work;

    private long countedSince;

    // What one piece of work took in the last period without yields.
    private long nanosEach;
    private long measuredAt;
    private boolean isMeasuring;

    /** How much longer the work would have taken without yields. */
    private long leadNanos;

    private long slowYieldEndedAt;
    private long yieldsAgainAt;

    YieldPolicy(long now) {
        countedSince = now;
        measuredAt = now;
        slowYieldEndedAt = now - REPEAT_NANOS;
        yieldsAgainAt = now;
    }

    boolean mayYield(long now) {
        return now - yieldsAgainAt >= 0;
    }

    /** Counts work in any unit that grows with throughput, whether it was found by polling or after a sleep. */
    void onWork(int count) {
        work += count;
    }

    void onYield(long began, long ended) {
        // Another thread's yield may have been under way when the period began, and does not end it.
        if (isMeasuring && mayYield(began)) {
            isMeasuring = false;
            // It is read once, since another thread may clear it before the division.
            long done = work;
            nanosEach = done == 0 ? 0 : Math.min((began - countedSince) / done, MAX_NANOS_EACH);
            measuredAt = yieldsAgainAt;
            countFrom(began);
        }
        if (ended - began < SLOW_NANOS) {
            return;
        }
        double worth = work * (nanosEach * Math.pow(0.5, (double) (ended - measuredAt) / HALF_LIFE_NANOS));
        leadNanos = (long) Math.clamp(leadNanos + worth - (ended - countedSince), 0, MAX_LEAD_NANOS);
        countFrom(ended);
        if (leadNanos == 0 && began - slowYieldEndedAt < REPEAT_NANOS) {
            yieldsAgainAt = (ended | (PERIOD_NANOS - 1)) + 1;
            isMeasuring = true;
        }
        slowYieldEndedAt = ended;
    }

    private void countFrom(long now) {
        work = 0;
        countedSince = now;
    }
}
