package dev.verbena;

/** A part of the heap's budget, from {@link Device#reserveHeap}. Thread-safe. All devices share the budget, so this does not close with one. */
public final class HeapReservation implements AutoCloseable {
    private final HeapShare share;
    private long bytes;

    HeapReservation(HeapShare share, long bytes) throws RdmaException {
        this.share = share;
        this.bytes = share.take(bytes);
    }

    /** Gives it back, without blocking. */
    @Override
    public synchronized void close() {
        share.giveBack(bytes);
        bytes = 0;
    }
}
