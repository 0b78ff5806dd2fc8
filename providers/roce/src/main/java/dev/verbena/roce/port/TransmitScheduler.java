package dev.verbena.roce.port;

import dev.verbena.soft.Engine;
import dev.verbena.soft.Timer;
import java.util.ArrayDeque;

/** The queue pairs that have something to send, served in turn so that a busy one starves no other. */
public final class TransmitScheduler {
    /** What one queue pair may send in each direction of its work before the next has a turn. */
    public static final int BURST_BYTES = 120 * 1024;

    /** What a small packet counts as. */
    static final int MIN_PACKET_COST = 256;

    private static final int BURSTS_PER_ROUND = 4;
    private static final int QUEUE_PAIRS_PER_ROUND = 256;

    private final Engine engine;
    private final PacketWriter packetWriter;
    private final ArrayDeque<RoceQueuePair> ready = new ArrayDeque<>();
    private final Timer nextRound;

    TransmitScheduler(Engine engine, PacketWriter packetWriter) {
        this.engine = engine;
        this.packetWriter = packetWriter;
        nextRound = engine.newTimer(this::runRound);
    }

    /** Queues one for the {@link #runRound} that follows the packets which are being received. */
    public void schedule(RoceQueuePair queuePair) {
        if (!queuePair.scheduled) {
            queuePair.scheduled = true;
            ready.add(queuePair);
        }
    }

    /** Lets one send at once. */
    public void sendNow(RoceQueuePair queuePair) {
        sendBurst(queuePair);
        finishRound();
    }

    public void runRound() {
        int bursts = 0;
        for (int left = Math.min(ready.size(), QUEUE_PAIRS_PER_ROUND); left > 0 && bursts < BURSTS_PER_ROUND; left--) {
            RoceQueuePair next = ready.remove();
            next.scheduled = false;
            bursts += sendBurst(next) ? 1 : 0;
        }
        finishRound();
    }

    private boolean sendBurst(RoceQueuePair queuePair) {
        boolean hasMore = queuePair.sendBurst();
        if (hasMore) {
            schedule(queuePair);
        }
        return hasMore;
    }

    private void finishRound() {
        packetWriter.flush();
        if (ready.isEmpty()) {
            nextRound.cancel();
        } else if (!nextRound.isRunning()) {
            nextRound.startAt(engine.now());
        }
    }
}
