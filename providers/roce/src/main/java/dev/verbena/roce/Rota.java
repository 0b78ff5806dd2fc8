package dev.verbena.roce;

import dev.verbena.soft.Engine;
import dev.verbena.soft.Timer;
import java.util.ArrayDeque;

/** The queue pairs that have something to send, served in turn so that a busy one starves no other. */
final class Rota {
    /** What one queue pair may send in each direction of its work before the next has a turn. */
    static final int BURST_BYTES = 120 * 1024;

    /** What a small packet counts as. */
    static final int LEAST_PACKET_COST = 256;

    private static final int BURSTS_PER_TURN = 4;
    private static final int VISITS_PER_TURN = 256;

    private final Engine engine;
    private final Emitter emitter;
    private final ArrayDeque<RoceQueuePair> waiting = new ArrayDeque<>();
    private final Timer nextTurn;

    Rota(Engine engine, Emitter emitter) {
        this.engine = engine;
        this.emitter = emitter;
        nextTurn = engine.newTimer(this::serve);
    }

    /** Queues one for the {@link #serve} that follows the packets which are being received. */
    void add(RoceQueuePair queuePair) {
        if (!queuePair.onRota) {
            queuePair.onRota = true;
            waiting.add(queuePair);
        }
    }

    /** Lets one send at once. */
    void run(RoceQueuePair queuePair) {
        visit(queuePair);
        finishTurn();
    }

    void serve() {
        int bursts = 0;
        for (int left = Math.min(waiting.size(), VISITS_PER_TURN); left > 0 && bursts < BURSTS_PER_TURN; left--) {
            RoceQueuePair next = waiting.remove();
            next.onRota = false;
            bursts += visit(next) ? 1 : 0;
        }
        finishTurn();
    }

    private boolean visit(RoceQueuePair queuePair) {
        boolean hasMore = queuePair.takeTurn();
        if (hasMore) {
            add(queuePair);
        }
        return hasMore;
    }

    private void finishTurn() {
        emitter.flush();
        if (waiting.isEmpty()) {
            nextTurn.cancel();
        } else if (!nextTurn.isRunning()) {
            nextTurn.startAt(engine.now());
        }
    }
}
