package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.GuardReport;
import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.Worker;
import dev.verbena.common.Closer;
import dev.verbena.common.Endpoint;
import dev.verbena.common.Log;
import dev.verbena.sdp.stream.ReceiveBuffer.Chunk;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The work requests of one connection. Its endpoint has the short receives, a send slot for each message's head, and the ring. Guarded by its
 * {@link SdpConnection}'s lock.
 */
final class SdpQueuePair {
    static final int RECEIVES = 16;

    /** A connection starts with short receives, and gets long ones once its peer asks. */
    static final int SHORT = Bsdh.BYTES + 8 * 1024;

    static final int LONG = Bsdh.BYTES + 64 * 1024;
    static final int RING = 256 * 1024;

    private static final int OVERFLOW = RING + 2 * LONG;
    private static final int SENDS = 32;
    private static final int HEAD_BYTES = 256;
    private static final int READ_DEPTH = 4;

    /** The send queue also holds a Read and a keep-alive. */
    private static final Endpoint.Layout LAYOUT =
            new Endpoint.Layout(RECEIVES, SHORT, SENDS, HEAD_BYTES, SENDS + 2, 2, RING);

    /** Any thread uses the queues, under the lock, and completions may wait for as long as the program does not read. */
    private static final Set<GuardReport.Check> UNCHECKED =
            Set.of(GuardReport.Check.OWNERSHIP, GuardReport.Check.STALL);

    // A receive's id is its slot, and those of the long ones follow. A Send's is minus its bytes of the ring, less 3.
    private static final long READ = -1;
    private static final long PROBE = -2;
    private static final long SEND = -3;

    final Endpoint endpoint;
    final ArrayDeque<Chunk> received = new ArrayDeque<>();

    /** On iWARP, a Send completes before it has arrived. */
    final boolean isIwarp;

    /** The total bytes of the ring whose Sends have completed. */
    long ringBytesCompleted;

    boolean isReading;

    private final ProtectionDomain domain;
    private @Nullable Region longReceives;
    private @Nullable Region overflow;
    private int shortPosted = RECEIVES;
    private int sendsInFlight;
    private long sends;

    SdpQueuePair(Worker worker, ProtectionDomain domain, EventQueue events) throws RdmaException {
        this.domain = domain;
        isIwarp = worker.device().info().transport().equals("iWARP");
        endpoint = worker.device().guard().exempt(UNCHECKED, () -> new Endpoint(worker, domain, events, LAYOUT));
    }

    /** Makes the queue pair as new after a refusal. The caller has taken its flushed receives. */
    void reset() throws RdmaException {
        endpoint.queuePair.modify(QueuePairState.RESET);
        endpoint.queuePair.modify(QueuePairState.INIT);
        IntStream.range(0, RECEIVES).forEach(endpoint::postReceive);
        endpoint.flush();
    }

    static ConnectParameters parameters(Device device) {
        int depth = Endpoint.readDepth(device, READ_DEPTH);
        return ConnectParameters.defaults().withReadDepths(depth, depth).withTimeout(SdpStream.PEER_TIMEOUT);
    }

    MemorySegment ring() {
        return endpoint.region.segment().asSlice(endpoint.spareOffset(), RING);
    }

    /** Returns null for memory that cannot be registered, such as a confined arena's. */
    @Nullable
    Region register(MemorySegment memory) {
        try {
            return domain.registerUnchecked(memory);
        } catch (RdmaException | IllegalArgumentException | IllegalStateException e) {
            return null;
        }
    }

    void postReceive(int slot) {
        if (longReceives == null) {
            endpoint.postReceive(slot);
            shortPosted++;
        } else {
            endpoint.queuePair.receiveQueue().receive(RECEIVES + slot, longReceives, (long) slot * LONG, LONG);
        }
    }

    /** Makes the receives that are posted from now on long, if there is the memory. */
    void grow() {
        if (longReceives == null) {
            longReceives = allocateOrWarn((long) RECEIVES * LONG, "keeps its short buffers");
        }
    }

    /** Returns a buffer for {@link ReceiveBuffer#overflowInto}, or null if there is not the memory. */
    @Nullable
    MemorySegment allocateOverflow() {
        overflow = allocateOrWarn(OVERFLOW, "takes its peer's last bytes only as they are read");
        return overflow == null ? null : overflow.segment();
    }

    private @Nullable Region allocateOrWarn(long bytes, String consequence) {
        try {
            return domain.allocate(bytes);
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("an SDP connection " + consequence + ": " + e.getMessage());
            return null;
        }
    }

    /** Returns the size that all posted receives have, or 0 while they differ. */
    int receiveSize() {
        return longReceives == null ? SHORT : shortPosted == 0 ? LONG : 0;
    }

    boolean maySend() {
        return sendsInFlight < SENDS;
    }

    boolean isIdle() {
        return sendsInFlight == 0;
    }

    /** Returns where the next message's head goes. */
    MemorySegment head() {
        return endpoint.sendSlot(sends);
    }

    void send(int headLength, int ringAt, int ringLength) {
        StagedSend staged = endpoint.queuePair
                .sendQueue()
                .send(SEND - ringLength, endpoint.region, endpoint.sendOffset(sends), headLength);
        if (ringLength > 0) {
            staged.and(endpoint.region, endpoint.spareOffset() + ringAt, ringLength);
        }
        sends++;
        sendsInFlight++;
    }

    void read(Region target, RemoteRegion source) {
        endpoint.queuePair.sendQueue().read(READ, target, 0, source.length(), source, 0);
        isReading = true;
    }

    void postKeepAlive() {
        if (isIdle() && endpoint.queuePair.sendQueue().available() > SENDS + 1) {
            endpoint.stageKeepAlive(PROBE);
        }
    }

    void onCompletion(long id, Status status, long length) {
        if (status != Status.SUCCESS || id == PROBE) {
            return;
        }
        if (id == READ) {
            isReading = false;
        } else if (id <= SEND) {
            sendsInFlight--;
            ringBytesCompleted += SEND - id;
        } else if (id < RECEIVES) {
            shortPosted--;
            received.add(new Chunk((int) id, endpoint.received(id, SHORT), (int) length));
        } else {
            MemorySegment buffer = requireNonNull(longReceives).segment().asSlice((id - RECEIVES) * LONG, LONG);
            received.add(new Chunk((int) id - RECEIVES, buffer, (int) length));
        }
    }

    /** Ends the connection without waiting for anything. What was received can still be read. */
    void disconnect() {
        endpoint.queuePair.disconnect();
        Closer.closeLater(endpoint.queuePair, endpoint.completions);
    }

    void freeMemory() {
        Closer.closeLater(endpoint.region, longReceives, overflow);
    }
}
