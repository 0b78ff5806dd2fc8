package dev.verbena.iwarp;

import dev.verbena.soft.Engine;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Connections that have ended, but whose last bytes are still on their way. Closing a socket that has unread input
 * resets it and loses its unsent output, so each stays until the peer closes too, or takes nothing more.
 */
final class Lingering {
    private static final Duration ROUND = Duration.ofSeconds(5);

    /** However slowly a peer reads, it gets no longer than this beyond its stall limit. */
    private static final Duration LONGEST = Duration.ofSeconds(55);

    private static final int MAX_CONNECTIONS = 1024;

    private final Engine engine;
    private final Scheduler scheduler;
    private final Buffers buffers;
    private final Set<Farewell> farewells = new LinkedHashSet<>();
    /** How many of them a closing device waits for. Written under the lock. */
    private volatile int delivering;

    private volatile Duration longestStall = ROUND;
    private volatile @Nullable Thread closer;

    Lingering(Engine engine, Scheduler scheduler, Buffers buffers) {
        this.engine = engine;
        this.scheduler = scheduler;
        this.buffers = buffers;
    }

    /** For a connection that has failed, whose last bytes only explain why. */
    void add(Wire wire) {
        add(wire, ROUND);
    }

    /** Sends the backlog and a FIN, and closes once the peer does, or has taken nothing for {@code stallLimit}. */
    void add(Wire wire, Duration stallLimit) {
        if (farewells.size() == MAX_CONNECTIONS) {
            farewells.iterator().next().finish();
        }
        longestStall = Collections.max(List.of(longestStall, stallLimit));
        Farewell farewell = new Farewell(wire, stallLimit);
        farewells.add(farewell);
        farewell.setDelivering(true);
        wire.stream.setHandler(farewell);
        farewell.timer.start(ROUND);
        farewell.onWritable();
    }

    /** Waits until the peers have all that was written, or the thread is interrupted, and closes all. Called without the lock. */
    void awaitAll() {
        closer = Thread.currentThread();
        // Each connection has a timer that ends it. This deadline is for a device whose thread has failed.
        long deadline =
                scheduler.nanoTime() + longestStall.plus(LONGEST).plus(ROUND).toNanos();
        while (delivering > 0
                && scheduler.nanoTime() - deadline < 0
                && !Thread.currentThread().isInterrupted()) {
            scheduler.park(deadline);
        }
        engine.locked(() -> List.copyOf(farewells).forEach(Farewell::finish));
    }

    private final class Farewell implements ByteStream.Handler {
        final Timer timer = engine.newTimer(this::onDeadline);

        private final Wire wire;
        private boolean finSent;
        private final Duration stallLimit;
        private Duration age = Duration.ZERO;
        private Duration stalled = Duration.ZERO;
        private long unsent;
        private boolean isDelivering;

        Farewell(Wire wire, Duration stallLimit) {
            this.wire = wire;
            this.stallLimit = stallLimit;
            unsent = unsentNow();
        }

        @SuppressWarnings("NonAtomicVolatileUpdate") // Under the engine's lock.
        void setDelivering(boolean now) {
            delivering += Boolean.compare(now, isDelivering);
            isDelivering = now;
            Thread waiting = closer;
            if (delivering == 0 && waiting != null) {
                scheduler.unpark(waiting);
            }
        }

        private long unsentNow() {
            return (long) wire.backlogBytes() + wire.stream.unacknowledgedBytes();
        }

        private void onDeadline() {
            long left = unsentNow();
            age = age.plus(ROUND);
            stalled = left > 0 && left < unsent ? Duration.ZERO : stalled.plus(ROUND);
            unsent = left;
            if (stalled.compareTo(stallLimit) >= 0 || age.compareTo(stallLimit.plus(LONGEST)) >= 0) {
                finish();
            } else {
                // The socket stays even so: a paused peer that wakes and writes to a closed one would be reset.
                setDelivering(left > 0);
                timer.start(ROUND);
            }
        }

        @Override
        public void onWritable() {
            try {
                wire.drain();
                if (!wire.hasBacklog() && !finSent) {
                    finSent = true;
                    wire.stream.shutdownOutput();
                }
                wire.stream.watchWritable(wire.hasBacklog());
            } catch (IOException peerIsGone) {
                finish();
            }
        }

        @Override
        public void onReadable() {
            IoVector discarded = buffers.in;
            discarded.clear();
            discarded.stage(discarded.stagingLeft());
            try {
                if (wire.stream.read(discarded) < 0) {
                    finish();
                }
            } catch (IOException peerIsGone) {
                finish();
            }
        }

        void finish() {
            timer.cancel();
            // A stream that is cut short must not look as if it had ended.
            wire.close(wire.hasBacklog());
            farewells.remove(this);
            setDelivering(false);
        }
    }
}
