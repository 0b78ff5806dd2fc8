package dev.verbena.nfs.client;

import dev.verbena.BufferPool;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.PendingRequests;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.function.Predicate;

/**
 * Keeps an earlier change of one client from landing on top of a later one. Thread-safe.
 *
 * <p>NFSv3 orders nothing and cannot cancel a call. So before a call is sent, its thread settles each earlier change
 * that could still undo it. There are two kinds:
 *
 * <ul>
 *   <li>changes under way, such as writes that are not committed, which are sent again if the server restarts;
 *   <li>calls that threw without a reply, which the server may yet run.
 * </ul>
 *
 * The first kind also covers {@code Future.cancel}, which returns before the interrupted call has thrown.
 */
final class ChangeOrder {
    private static final int MAX_ABANDONED = PendingRequests.IN_FLIGHT;

    private final BufferPool buffers;

    /** At most one for each thread in a call. */
    private final Set<Change> underWay = new LinkedHashSet<>();

    /** The limit, and the calls that were in flight when it was last checked. */
    private final Set<Change> abandoned = new LinkedHashSet<>();

    ChangeOrder(BufferPool buffers) {
        this.buffers = buffers;
    }

    synchronized void addUnderWay(Change change) {
        underWay.add(change);
    }

    synchronized void addAbandoned(Change call) {
        abandoned.add(call);
    }

    synchronized void remove(Change settled) {
        underWay.remove(settled);
        abandoned.remove(settled);
    }

    /** A change calls this after it has entered the order. One that was cancelled before may have been overtaken already. */
    static void requireNotCancelled() throws InterruptedIOException {
        if (Thread.currentThread().isInterrupted()) {
            throw new InterruptedIOException("interrupted");
        }
    }

    /** Returns once no earlier change can come after a call of this scope. The caller holds no lock. */
    void settleBefore(ChangeScope scope) throws IOException {
        // In this order, because a change that fails may leave abandoned calls.
        settle(select(underWay, earlier -> earlier.overlaps(scope)));
        // A late remove or rename can undo a change to any file, since nothing tells which file has the name by then.
        settle(select(abandoned, earlier -> earlier.changesEntries() || earlier.overlaps(scope)));
        if (scope.isChange()) {
            settleSurplus();
        }
    }

    /** Settles the oldest abandoned calls beyond the limit. Each may hold a buffer, and one must be left. */
    void settleSurplus() throws IOException {
        settle(oldestBeyond(Math.min(MAX_ABANDONED, buffers.limit() - 1)));
    }

    private synchronized List<Change> oldestBeyond(int limit) {
        return abandoned.size() <= limit ? List.of() : List.copyOf(abandoned).subList(0, abandoned.size() - limit);
    }

    private synchronized List<Change> select(Set<Change> changes, Predicate<ChangeScope> test) {
        return changes.stream().filter(change -> test.test(change.scope)).toList();
    }

    private static void settle(List<Change> changes) throws IOException {
        for (Change change : changes) {
            change.settle();
        }
    }

    /** A change for whose reply its own thread still waits, which it does within the patience. It is in the order until it is closed. */
    final class Running extends Change implements AutoCloseable {
        private final CountDownLatch ended = new CountDownLatch(1);

        Running(ChangeScope scope) {
            super(scope);
            addUnderWay(this);
        }

        @Override
        void settle() throws InterruptedIOException {
            try {
                ended.await();
            } catch (InterruptedException e) {
                throw Threads.interrupted();
            }
        }

        @Override
        public void close() {
            remove(this);
            ended.countDown();
        }
    }

    /** A change that may still reach the server's disk. It removes itself when it no longer can. */
    abstract static class Change {
        volatile ChangeScope scope;

        Change(ChangeScope scope) {
            this.scope = scope;
        }

        /** Brings it to an end, whatever its outcome. Any thread. If this throws, it is still unsettled. */
        abstract void settle() throws IOException;
    }
}
