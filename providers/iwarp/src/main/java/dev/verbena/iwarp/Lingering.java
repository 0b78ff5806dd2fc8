package dev.verbena.iwarp;

import dev.verbena.soft.Engine;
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
 * Connections that have ended, but whose last bytes are still on their way. Closing a socket that has unread input
 * resets it and loses its unsent output, so each stays until the peer closes too, or takes nothing more.
 */
final class Lingering {
    private static final Duration ROUND = Duration.ofSeconds(5);

    /** While somebody waits for the delivery, the looks start this soon, and then come twice as far apart each time. */
    private static final Duration FIRST_LOOK = Duration.ofMillis(1);

    /** However slowly a peer reads, it gets no longer than this beyond its stall limit. */
    private static final Duration LONGEST = Duration.ofSeconds(55);

    private static final int MAX_CONNECTIONS = 1024;

    private final Engine engine;
    private final Scheduler scheduler;
    private final Buffers buffers;
    private final Set<Farewell> farewells = new LinkedHashSet<>();

    // Written under the engine's lock, for the thread that closes the device.
    private volatile int delivering;
    private volatile long longestStallNanos;
    private volatile @Nullable Thread closer;

    Lingering(Engine engine, Scheduler scheduler, Buffers buffers) {
        this.engine = engine;
        this.scheduler = scheduler;
        this.buffers = buffers;
    }

    /** For a connection that has failed, whose last bytes only explain why. */
    void add(Wire wire) {
        add(wire, ROUND, null);
    }

    /**
     * Sends the backlog and a FIN, and closes once the peer does, or has taken nothing for {@code stallLimit}.
     *
     * @param onDelivery is told once whether the peer's host has taken all the bytes
     */
    @SuppressWarnings("NonAtomicVolatileUpdate") // Under the engine's lock.
    void add(Wire wire, Duration stallLimit, @Nullable Consumer<Boolean> onDelivery) {
        if (farewells.size() == MAX_CONNECTIONS) {
            farewells.iterator().next().finish(false);
        }
        longestStallNanos = Math.max(longestStallNanos, stallLimit.toNanos());
        Farewell farewell = new Farewell(wire, stallLimit.toNanos(), onDelivery);
        farewells.add(farewell);
        wire.stream.setHandler(farewell);
        farewell.start();
    }

    /** Waits until the peers have all that was written, or the thread is interrupted, and closes all. Called without the lock. */
    void awaitAll() {
        closer = Thread.currentThread();
        // Each connection has a timer that ends it. This deadline is for a device whose thread has failed.
        long deadline =
                scheduler.nanoTime() + longestStallNanos + LONGEST.plus(ROUND).toNanos();
        while (delivering > 0
                && scheduler.nanoTime() - deadline < 0
                && !Thread.currentThread().isInterrupted()) {
            scheduler.park(deadline);
        }
        engine.locked(() -> List.copyOf(farewells).forEach(farewell -> farewell.finish(false)));
    }

    private final class Farewell implements ByteStream.Handler {
        private final Timer timer = engine.newTimer(this::onTimer);
        private final Wire wire;
        private final long stallNanos;
        private final long began = engine.now();
        private @Nullable Consumer<Boolean> onDelivery;
        private long progressAt = began;
        private long intervalNanos;
        private long unsent;
        private boolean finSent;

        /** Whether a closing device waits for this. */
        private boolean isDelivering;

        Farewell(Wire wire, long stallNanos, @Nullable Consumer<Boolean> onDelivery) {
            this.wire = wire;
            this.stallNanos = stallNanos;
            this.onDelivery = onDelivery;
            intervalNanos = (onDelivery == null ? ROUND : FIRST_LOOK).toNanos();
        }

        void start() {
            unsent = unsentNow();
            setDelivering(true);
            timer.startAt(began + Math.min(intervalNanos, stallNanos));
            onWritable();
        }

        @SuppressWarnings("NonAtomicVolatileUpdate") // Under the engine's lock.
        private void setDelivering(boolean now) {
            delivering += Boolean.compare(now, isDelivering);
            isDelivering = now;
            Thread waiting = closer;
            if (delivering == 0 && waiting != null) {
                scheduler.unpark(waiting);
            }
        }

        /** TCP counts the FIN as a byte, and this does not. */
        private long unsentNow() {
            return (long) wire.backlogBytes() + Math.max(0, wire.stream.unacknowledgedBytes() - (finSent ? 1 : 0));
        }

        private boolean isAcknowledged() {
            return finSent && wire.stream.countsUnacknowledgedBytes() && unsentNow() == 0;
        }

        private void onTimer() {
            long now = engine.now();
            long left = unsentNow();
            progressAt = left > 0 && left < unsent ? now : progressAt;
            unsent = left;
            if (now - progressAt >= stallNanos || now - began >= stallNanos + LONGEST.toNanos()) {
                finish(false);
                return;
            }
            if (isAcknowledged()) {
                report(true);
            }
            // The socket stays even so: a paused peer that wakes and writes to a closed one would be reset.
            setDelivering(left > 0 || (now - began < ROUND.toNanos() && !isAcknowledged()));
            intervalNanos = onDelivery == null ? ROUND.toNanos() : Math.min(2 * intervalNanos, ROUND.toNanos());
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
            // A stream that is cut short must not look as if it had ended.
            wire.close(wire.hasBacklog());
            farewells.remove(this);
            setDelivering(false);
        }
    }
}
