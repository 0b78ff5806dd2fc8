package dev.verbena.nfs.rdma;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Limit;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.common.Closer;
import java.lang.foreign.MemorySegment;

/**
 * The queue pair, completion queue and memory region of one connection. The receive buffers are at the start of the region. One
 * thread uses and closes them.
 */
final class QueuePairResources implements AutoCloseable {
    /** The id of whatever is not a receive. A receive's id is its slot. */
    static final long UNNUMBERED = -1;

    private static final int READ_DEPTH = 16;

    final Region region;
    final CompletionQueue completions;
    final QueuePair queuePair;

    /** Where the part of the region starts that is the owner's to lay out. */
    final long spareAt;

    private final Closer closer = new Closer();

    QueuePairResources(
            Device device, ProtectionDomain domain, EventQueue events, int receives, int sendDepth, long spareBytes)
            throws RdmaException {
        spareAt = (long) receives * InlineThresholds.INLINE;
        try {
            region = closer.add(domain.allocate(spareAt + spareBytes));
            completions = closer.add(device.createCompletionQueue(receives + sendDepth));
            queuePair = closer.add(domain.createQueuePair(QueuePairOptions.reliable(completions)
                    .withDepths(sendDepth, receives)
                    .withInlineSize(0)
                    .withEvents(events)));
            for (int slot = 0; slot < receives; slot++) {
                post(slot);
            }
            queuePair.receiveQueue().flush();
        } catch (RdmaException | RuntimeException e) {
            close();
            throw e;
        }
    }

    static int readDepth(Device device) {
        return (int) Math.min(READ_DEPTH, device.capabilities().limit(Limit.READ_DEPTH));
    }

    private void post(long slot) {
        queuePair.receiveQueue().receive(slot, region, slot * InlineThresholds.INLINE, InlineThresholds.INLINE);
    }

    MemorySegment received(long slot, long length) {
        return region.segment().asSlice(slot * InlineThresholds.INLINE, length);
    }

    /** Copies a received message out, and posts its buffer again before any answer can earn the peer a credit. */
    byte[] takeReceived(long slot, long length) {
        byte[] message = received(slot, length).toArray(JAVA_BYTE);
        post(slot);
        queuePair.receiveQueue().flush();
        return message;
    }

    @Override
    public void close() {
        closer.close();
    }
}
