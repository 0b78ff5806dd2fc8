package dev.verbena;

/** A range of a region in the form in which one queue pair can post it. For one thread. See {@link QueuePair#lease}. */
public final class RegionLease implements AutoCloseable {
    private final Region region;
    private final long offset;
    private Runnable release;

    RegionLease(Region region, long offset, Runnable release) {
        this.region = region;
        this.offset = offset;
        this.release = release;
    }

    /** Returns the region to post. Do not close it. */
    public Region region() {
        return region;
    }

    /** Returns where the range starts in {@link #region}. */
    public long offset() {
        return offset;
    }

    /** Ends the lease. Its requests must have been polled, or their queue pair closed. */
    @Override
    public void close() {
        Runnable once = release;
        release = () -> {};
        once.run();
    }
}
