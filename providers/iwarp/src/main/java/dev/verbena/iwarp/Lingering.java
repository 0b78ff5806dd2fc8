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
import org.jspecify.annotations.Nullable;

/**
 * Connections that have ended, but whose last bytes are still on their way. Closing a socket that has unread input
 * resets it and loses its unsent output, so each stays until the peer closes too, or takes nothing more.
 */
final class Lingering {
    private static final Duration PATIENCE = Duration.ofSeconds(5);
    private static final int MAX_ROUNDS = 12;
    private static final int MAX_CONNECTIONS = 1024;

    private final Engine engine;
    private final Scheduler scheduler;
    private final Buffers buffers;
    private final Set<Farewell> farewells = new LinkedHashSet<>();
    private volatile boolean empty = true;
    private volatile @Nullable Thread closer;

    Lingering(Engine engine, Scheduler scheduler, Buffers buffers) {
        this.engine = engine;
        this.scheduler = scheduler;
        this.buffers = buffers;
    }

    /** Sends the backlog and a FIN, and closes in due course. */
    void add(Wire wire) {
        if (farewells.size() == MAX_CONNECTIONS) {
            farewells.iterator().next().finish();
        }
        Farewell farewell = new Farewell(wire);
        farewells.add(farewell);
        empty = false;
        wire.stream.setHandler(farewell);
        farewell.renew();
        farewell.onWritable();
    }

    /** Waits until all are closed, or the thread is interrupted. Called without the lock. */
    void awaitAll() {
        closer = Thread.currentThread();
        long deadline = scheduler.nanoTime() + PATIENCE.toNanos() * MAX_ROUNDS;
        while (!empty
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
        private int rounds;
        private long unsent;

        Farewell(Wire wire) {
            this.wire = wire;
        }

        void renew() {
            rounds++;
            unsent = unsentNow();
            timer.start(PATIENCE);
        }

        private long unsentNow() {
            return (long) wire.backlogBytes() + wire.stream.unacknowledgedBytes();
        }

        private void onDeadline() {
            long left = unsentNow();
            if (left > 0 && left < unsent && rounds < MAX_ROUNDS) {
                renew();
            } else {
                finish();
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
            empty = farewells.isEmpty();
            Thread waiting = closer;
            if (empty && waiting != null) {
                scheduler.unpark(waiting);
            }
        }
    }
}
