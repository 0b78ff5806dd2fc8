package dev.verbena.iwarp;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The sockets of connections that have ended, but whose last bytes are not yet delivered. Closing a socket that has unread input
 * resets it and loses its unsent output, so each stays open until the peer closes too, or stops reading.
 *
 * <p>Used under the worker's lock, except {@link #awaitAll}, which the thread that closes the device calls without the lock.
 */
final class LingeringSockets {
    private static final Duration CHECK_INTERVAL = Duration.ofSeconds(5);

    /** While a caller waits for the delivery, the first check comes after this delay, and the interval then doubles. */
    private static final Duration FIRST_CHECK_DELAY = Duration.ofMillis(1);

    /** However slowly a peer reads, its socket stays open for at most the stall limit plus this. */
    private static final Duration MAX_EXTRA_LINGER = Duration.ofSeconds(55);

    /** Beyond this many, a socket stays open only while its peer may lack some of the program's data. */
    private static final int USUAL_LIMIT = 1024;

    /**
     * With this many that may hold undelivered data, the worker takes no new connections. That bounds what peers that never read can hold,
     * and loses nothing. It is twice the connections of a server, which may all be closed at once.
     */
    private static final int FULL_AT = 8192;

    static final Failure FULL = new Failure(
            Reason.OUT_OF_RESOURCES,
            FULL_AT + " closed connections are still waiting for their peers to take the last data; try again later");

    private final SoftWorker worker;
    private final Scheduler scheduler;
    private final WorkerBuffers buffers;
    private final Set<ClosingSocket> sockets = new LinkedHashSet<>();

    /** The sockets that can be closed without a loss of the program's data, in the order in which that became known. */
    private final Set<ClosingSocket> expendable = new LinkedHashSet<>();

    // Written under the worker's lock, for the thread that closes the device.
    private volatile int delivering;
    private volatile long longestStallNanos;
    private volatile @Nullable Thread closer;

    LingeringSockets(SoftWorker worker, WorkerBuffers buffers) {
        this.worker = worker;
        this.scheduler = worker.network().scheduler();
        this.buffers = buffers;
    }

    /** Adds a failed connection, whose last bytes only tell the peer the cause. */
    void add(BufferedSocket wire) {
        ClosingSocket socket = admit(wire, CHECK_INTERVAL, null);
        expendable.add(socket);
        socket.start();
    }

    /**
     * Sends the backlog and a FIN, and closes once the peer does, or has taken nothing for {@code stallLimit}.
     *
     * @param onDelivery is told once whether the peer's host has taken all the bytes
     */
    void add(BufferedSocket wire, Duration stallLimit, @Nullable Consumer<Boolean> onDelivery) {
        admit(wire, stallLimit, onDelivery).start();
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // Under the worker's lock.
    private ClosingSocket admit(BufferedSocket wire, Duration stallLimit, @Nullable Consumer<Boolean> onDelivery) {
        makeRoom();
        longestStallNanos = Math.max(longestStallNanos, stallLimit.toNanos());
        ClosingSocket socket = new ClosingSocket(wire, stallLimit.toNanos(), onDelivery);
        sockets.add(socket);
        wire.stream.setHandler(socket);
        return socket;
    }

    private void makeRoom() {
        while (sockets.size() >= USUAL_LIMIT) {
            // Asking a socket is a system call, so the others are left to their timers.
            sockets.iterator().next().checkDelivery();
            if (expendable.isEmpty()) {
                break;
            }
            expendable.iterator().next().finish(false);
        }
    }

    /** Returns whether a new connection must fail as {@link #FULL}. Those that are open already can still be added. */
    boolean isFull() {
        return sockets.size() - expendable.size() >= FULL_AT;
    }

    /** Waits until the peers have all that was written, or the thread is interrupted, and closes all. Called without the lock. */
    void awaitAll() {
        closer = Thread.currentThread();
        // Each connection has a timer that ends it. This deadline is for a device whose thread has failed.
        long deadline = scheduler.nanoTime()
                + longestStallNanos
                + MAX_EXTRA_LINGER.plus(CHECK_INTERVAL).toNanos();
        while (delivering > 0
                && scheduler.nanoTime() - deadline < 0
                && !Thread.currentThread().isInterrupted()) {
            scheduler.park(deadline);
        }
        worker.locked(() -> List.copyOf(sockets).forEach(socket -> socket.finish(false)));
    }

    private final class ClosingSocket implements ByteStream.Handler {
        private final Timer timer = worker.newTimer(this::onTimer);
        private final BufferedSocket wire;
        private final long stallNanos;
        private final long began = worker.now();
        private @Nullable Consumer<Boolean> onDelivery;
        private long progressAt = began;
        private long intervalNanos;
        private long unsent;
        private boolean finSent;

        /** Whether closing the device waits for this socket. */
        private boolean isDelivering;

        ClosingSocket(BufferedSocket wire, long stallNanos, @Nullable Consumer<Boolean> onDelivery) {
            this.wire = wire;
            this.stallNanos = stallNanos;
            this.onDelivery = onDelivery;
            intervalNanos = (onDelivery == null ? CHECK_INTERVAL : FIRST_CHECK_DELAY).toNanos();
        }

        void start() {
            unsent = unsentNow();
            setDelivering(true);
            timer.startAt(began + Math.min(intervalNanos, stallNanos));
            onWritable();
        }

        @SuppressWarnings("NonAtomicVolatileUpdate") // Under the worker's lock.
        private void setDelivering(boolean now) {
            delivering += Boolean.compare(now, isDelivering);
            isDelivering = now;
            Thread waiting = closer;
            if (delivering == 0 && waiting != null) {
                scheduler.unpark(waiting);
            }
        }

        /** Returns the undelivered bytes, without the FIN, which TCP counts as one. */
        private long unsentNow() {
            return (long) wire.backlogBytes() + Math.max(0, wire.stream.unacknowledgedBytes() - (finSent ? 1 : 0));
        }

        private boolean isAcknowledged() {
            return finSent && wire.stream.countsUnacknowledgedBytes() && unsentNow() == 0;
        }

        void checkDelivery() {
            if (isAcknowledged()) {
                expendable.add(this);
                report(true);
            }
        }

        private void onTimer() {
            long now = worker.now();
            long left = unsentNow();
            progressAt = left > 0 && left < unsent ? now : progressAt;
            unsent = left;
            if (now - progressAt >= stallNanos || now - began >= stallNanos + MAX_EXTRA_LINGER.toNanos()) {
                finish(false);
                return;
            }
            checkDelivery();
            // The socket stays open even after delivery: a paused peer that wakes and writes to a closed socket would
            // be reset.
            setDelivering(left > 0 || (now - began < CHECK_INTERVAL.toNanos() && !isAcknowledged()));
            intervalNanos = onDelivery == null
                    ? CHECK_INTERVAL.toNanos()
                    : Math.min(2 * intervalNanos, CHECK_INTERVAL.toNanos());
            timer.startAt(now + Math.min(intervalNanos, progressAt + stallNanos - now));
        }

        @Override
        public void onWritable() {
            try {
                wire.drain();
                if (!wire.hasBacklog() && !finSent) {
                    wire.stream.shutdownOutput();
                    finSent = true;
                }
                wire.stream.watchWritable(wire.hasBacklog());
            } catch (IOException peerIsGone) {
                finish(false);
            }
        }

        @Override
        public void onReadable() {
            IoVector discarded = buffers.in;
            discarded.clear();
            discarded.stage(discarded.stagingLeft());
            try {
                if (wire.stream.read(discarded) < 0) {
                    finish(finSent);
                }
            } catch (IOException peerIsGone) {
                finish(false);
            }
        }

        private void report(boolean delivered) {
            Consumer<Boolean> listener = onDelivery;
            onDelivery = null;
            if (listener != null) {
                listener.accept(delivered);
            }
        }

        /** A peer answers our FIN with its own once it has read all that came before. */
        void finish(boolean finAnswered) {
            timer.cancel();
            report(finAnswered || (onDelivery != null && isAcknowledged()));
            // Reset if bytes are unsent, so that the peer does not take a truncated stream for an orderly end.
            wire.close(wire.hasBacklog());
            sockets.remove(this);
            expendable.remove(this);
            setDelivering(false);
        }
    }
}
