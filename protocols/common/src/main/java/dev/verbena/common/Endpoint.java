package dev.verbena.common;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Feature;
import dev.verbena.Isolation;
import dev.verbena.Limit;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import dev.verbena.Worker;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * One end of a protocol's connection: a queue pair, its completion queue, and a region with the receive slots, the send slots and a spare
 * part, in that order. A receive's id is its slot, so other requests take negative ids.
 *
 * <p>One thread at a time uses it. It starts with every receive posted, and belongs to the first thread that uses it after that.
 */
public final class Endpoint implements AutoCloseable {
    private static final int CACHE_LINE = 64;
    private static final int PAGE = 4096;

    /** A smaller region does not start on a page, which would add more than a sixteenth to it. */
    private static final int PAGE_ALIGNED_FROM = 16 * PAGE;

    public final Region region;
    public final CompletionQueue completions;
    public final QueuePair queuePair;

    private final Layout layout;
    private final List<Resource> owned = new ArrayList<>(3);

    public Endpoint(Worker worker, ProtectionDomain domain, EventQueue events, Layout layout) throws RdmaException {
        this(worker, domain, Isolation.NEVER, events, layout);
    }

    /** With isolation, the queue pair may be in a domain of its own, which then holds the region too. */
    public Endpoint(Worker worker, ProtectionDomain domain, Isolation isolation, EventQueue events, Layout layout)
            throws RdmaException {
        this.layout = layout;
        try {
            completions = own(worker.createCompletionQueue(layout.receives + layout.sendDepth));
            queuePair = own(domain.createQueuePair(QueuePairOptions.reliable(completions)
                    .withDepths(layout.sendDepth, layout.receives)
                    .withSegments(layout.sendSegments, 1)
                    .withInlineSize(0)
                    .withIsolation(isolation)
                    .withEvents(events)));
            long length = spareOffset() + layout.spareBytes;
            region = queuePair.domain().allocate(length, length < PAGE_ALIGNED_FROM ? CACHE_LINE : PAGE);
            // It closes last, when no request refers to it any more.
            owned.addFirst(region);
            for (int slot = 0; slot < layout.receives; slot++) {
                postReceive(slot);
            }
            flush();
            handOver();
        } catch (RdmaException | RuntimeException e) {
            // Outside a task, the caller may close the domain next.
            owned.reversed().forEach(Worker.isInTask() ? Resource::closeLater : Closer::closeOrWarn);
            throw e;
        }
    }

    private <T extends Resource> T own(T resource) {
        owned.add(resource);
        return resource;
    }

    /** Returns the isolation for a server's end, so that no client can write to the buffer into which it Reads another client's data. */
    public static Isolation serverIsolation(Device device) {
        return device.capabilities().supports(Feature.PROTECTED_READ_SINKS) ? Isolation.NEVER : Isolation.ALWAYS;
    }

    /** Returns how many RDMA Reads may be outstanding: {@code wanted}, or the device's limit. */
    public static int readDepth(Device device, int wanted) {
        return (int) Math.min(wanted, device.capabilities().limit(Limit.READ_DEPTH));
    }

    /** A device's own keep-alives are better than {@link #stageKeepAlive}: they outlast a pause whatever retry count the peer chose. */
    public static boolean needsKeepAlive(Device device) {
        return !device.capabilities().supports(Feature.KEEP_ALIVE);
    }

    /** Stages the receive of a slot. {@link #flush} posts it. */
    public void postReceive(long slot) {
        queuePair.receiveQueue().receive(slot, region, slot * layout.receiveBytes, layout.receiveBytes);
    }

    /** Returns the first bytes of a receive slot, which are valid until it is posted again. */
    public MemorySegment received(long slot, long length) {
        return region.segment().asSlice(slot * layout.receiveBytes, length);
    }

    /** Returns where in the region the slot of the Send with this sequence number is. The slots are used in rotation. */
    public long sendOffset(long sequence) {
        return (long) layout.receives * layout.receiveBytes + sequence % layout.sendSlots * layout.sendBytes;
    }

    public MemorySegment sendSlot(long sequence) {
        return region.segment().asSlice(sendOffset(sequence), layout.sendBytes);
    }

    /** Returns where the part of the region starts that is the protocol's to lay out. */
    public long spareOffset() {
        return (long) layout.receives * layout.receiveBytes + (long) layout.sendSlots * layout.sendBytes;
    }

    /**
     * Stages an RDMA Write of no bytes. An adapter sends no keep-alives, but fails this if the peer is dead, and a live peer's program sees
     * nothing of it. The side that accepted an iWARP connection must have received something first (RFC 5044, 7.1.2).
     */
    public void stageKeepAlive(long id) {
        queuePair.sendQueue().write(id, region, 0, 0, RemoteRegion.EMPTY, 0);
    }

    /** Posts what is staged. Receives go first, so that they are there before an answer lets the peer send more. */
    public void flush() {
        queuePair.receiveQueue().flush();
        queuePair.sendQueue().flush();
    }

    /** Lets any thread use the queues next. */
    public void handOver() {
        queuePair.receiveQueue().handOver();
        queuePair.sendQueue().handOver();
        completions.handOver();
    }

    /** Disconnects now, and frees everything soon. This is how a worker's task closes it. */
    public void closeLater() {
        queuePair.disconnect();
        handOver();
        owned.reversed().forEach(Resource::closeLater);
    }

    /** May block. It may follow {@link #closeLater}, to be sure that all is freed. */
    @Override
    public void close() {
        owned.reversed().forEach(Closer::closeOrWarn);
    }

    /** The sizes of an endpoint. The send queue holds {@code sendDepth} requests of up to {@code sendSegments} segments. */
    public record Layout(
            int receives,
            int receiveBytes,
            int sendSlots,
            int sendBytes,
            int sendDepth,
            int sendSegments,
            long spareBytes) {}
}
