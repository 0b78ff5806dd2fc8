package dev.verbena.roce.port;

import dev.verbena.soft.LockedTask;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.UdpAddress;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Serves the queue pairs that have packets to send, round robin, so that a busy one starves no other. A round is bounded, and
 * ends by flushing the {@link PacketWriter}. Guarded by the worker's lock.
 *
 * <p>The kernel's cost is for each GSO batch: a run of packets of one size to one peer, of which the last may be shorter. So
 * the ACKs of all queue pairs follow the other packets for their peer, and a doorbell leaves its packets in the writer while
 * other threads are about to post.
 */
public final class TransmitScheduler {
    /** What a QP's requester, and its responder, may each send before the next QP is served. */
    public static final int BURST_BYTES = 120 * 1024;

    /** The bytes that a small packet counts for in a burst. */
    static final int MIN_PACKET_COST = 256;

    private static final int BURSTS_PER_ROUND = 4;
    private static final int QUEUE_PAIRS_PER_ROUND = 256;

    /** A doorbell that comes this long after the first of a batch ends the batch. */
    private static final long MAX_BATCH_NANOS = 100_000;

    private final SoftWorker worker;
    private final PacketWriter packetWriter;
    private final ArrayDeque<RoceQueuePair> ready = new ArrayDeque<>();
    private final ArrayDeque<RoceQueuePair> owingAcks = new ArrayDeque<>();
    private final Timer nextRound;
    private final LockedTask endBatch = new LockedTask(this::runRound);
    private @Nullable UdpAddress currentPeer;
    private boolean inBatch;
    private long batchStartNanos;

    TransmitScheduler(SoftWorker worker, PacketWriter packetWriter) {
        this.worker = worker;
        this.packetWriter = packetWriter;
        nextRound = worker.newTimer(this::runRound);
    }

    /** Queues a QP for the next {@link #runRound}. Only for a QP that is receiving or sending, since a round then follows. */
    public void schedule(RoceQueuePair queuePair) {
        if (!queuePair.scheduled) {
            queuePair.scheduled = true;
            ready.add(queuePair);
        }
    }

    /** Ends the run of packets for the previous peer, if this is another. */
    public void switchTo(UdpAddress peer) {
        if (!peer.equals(currentPeer)) {
            writeAcks();
            currentPeer = peer;
        }
    }

    /** Has a QP {@linkplain RoceQueuePair#acknowledge acknowledge} at the end of the run of packets for its peer. */
    public void scheduleAck(RoceQueuePair queuePair) {
        if (!queuePair.ackScheduled) {
            queuePair.ackScheduled = true;
            owingAcks.add(queuePair);
        }
    }

    /** Sends a burst of one QP at once, ahead of the queue. */
    public void sendNow(RoceQueuePair queuePair) {
        sendBurst(queuePair);
        finishRound();
    }

    /** As {@link #sendNow}, but the packets may wait for those of other doorbells, at most until the next poll iteration. */
    public void onDoorbell(RoceQueuePair queuePair) {
        sendBurst(queuePair);
        if (worker.deferUntilBatchEnds(endBatch)) {
            long now = worker.now();
            if (!inBatch) {
                inBatch = true;
                batchStartNanos = now;
                nextRound.startBy(now);
            }
            if (now - batchStartNanos < MAX_BATCH_NANOS) {
                return;
            }
        }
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

    private void writeAcks() {
        for (RoceQueuePair next; (next = owingAcks.poll()) != null; ) {
            next.ackScheduled = false;
            next.acknowledge();
        }
    }

    private void finishRound() {
        inBatch = false;
        writeAcks();
        packetWriter.flush();
        if (ready.isEmpty()) {
            nextRound.cancel();
        } else if (!nextRound.isRunning()) {
            nextRound.startAt(worker.now());
        }
    }
}
