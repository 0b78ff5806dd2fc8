package dev.verbena;

import org.jspecify.annotations.Nullable;

/**
 * Where buffers wait for the peer's Sends. One thread at a time may use it. Nothing here blocks or allocates.
 *
 * <p>As on a {@link SendQueue}, requests are staged and then flushed. Post them before connecting or accepting: on a
 * device without {@link Feature#RECEIVER_NOT_READY_RETRY}, one Send that finds none ends the connection.
 */
public final class ReceiveQueue {
    private final RequestRing ring;
    private final Runnable doorbell;
    private final @Nullable QueuePair queuePair;
    private final StagedReceive staged;

    ReceiveQueue(RequestRing ring, Runnable doorbell, @Nullable QueuePair queuePair) {
        this.ring = ring;
        this.doorbell = doorbell;
        this.queuePair = queuePair;
        this.staged = new StagedReceive(ring);
    }

    /** Returns how many more receives fit. A place is free again once its completion is polled. */
    public int available() {
        return ring.available();
    }

    /** Gives up ownership, so that another thread may post. Only the {@link Guard} takes note. */
    public void handOver() {
        ring.handOver();
    }

    public int depth() {
        return ring.depth();
    }

    /** Stages a buffer for one message. A call that throws has staged nothing. */
    public StagedReceive receive(long id, Region target, long offset, long length) {
        ring.addSegment(stage(id), target, offset, length, true);
        return staged;
    }

    /** Stages a receive with no buffer, for an empty Send or a Write with immediate data. */
    public StagedReceive receive(long id) {
        stage(id);
        return staged;
    }

    private Request stage(long id) {
        if (queuePair != null && queuePair.state() == QueuePairState.RESET) {
            throw new IllegalStateException(queuePair + " is in state RESET; move it to INIT before posting receives");
        }
        return ring.stage(id, Opcode.RECEIVE);
    }

    /**
     * Hands the staged receives to the device.
     *
     * @return how many there were
     */
    public int flush() {
        int count = ring.publish();
        if (count > 0) {
            doorbell.run();
        }
        return count;
    }
}
