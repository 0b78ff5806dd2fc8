package dev.verbena.roce.port;

import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import java.util.ArrayDeque;

/**
 * Serves the queue pairs that have packets to send, round robin, so that a busy one starves no other. A round is bounded, and
 * ends by flushing the {@link PacketWriter}. Guarded by the worker's lock.
 */
public final class TransmitScheduler {
    /** What a QP's requester, and its responder, may each send before the next QP is served. */
    public static final int BURST_BYTES = 120 * 1024;

    /** The bytes that a small packet counts for in a burst. */
    static final int MIN_PACKET_COST = 256;

    private static final int BURSTS_PER_ROUND = 4;
    private static final int QUEUE_PAIRS_PER_ROUND = 256;

    private final SoftWorker worker;
    private final PacketWriter packetWriter;
    private final ArrayDeque<RoceQueuePair> ready = new ArrayDeque<>();
    private final Timer nextRound;

    TransmitScheduler(SoftWorker worker, PacketWriter packetWriter) {
        this.worker = worker;
        this.packetWriter = packetWriter;
        nextRound = worker.newTimer(this::runRound);
    }

    /** Queues a QP for the {@link #runRound} that follows the current batch of received packets. */
    public void schedule(RoceQueuePair queuePair) {
        if (!queuePair.scheduled) {
            queuePair.scheduled = true;
            ready.add(queuePair);
        }
    }

    /** Sends a burst of one QP at once, ahead of the queue. */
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
            nextRound.startAt(worker.now());
        }
    }
}
