package dev.verbena.sdp.stream;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.GuardReport;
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
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The work requests of one connection. Its endpoint has all the memory that it owns: the short receives, a send slot for each message's head, the small ring, and the greeting. Guarded by its
 * {@link SdpConnection}'s lock.
 */
final class SdpQueuePair {
    private static final int SENDS = 16;

    /** The longest head is a SrcAvail's. */
    private static final int HEAD_BYTES = 48;

    private static final int READ_DEPTH = 4;

    /** The send queue also holds a Read and a keep-alive. */
    private static final Endpoint.Layout LAYOUT = new Endpoint.Layout(
            ReceiveSlots.COUNT,
            ReceiveSlots.SHORT,
            SENDS,
            HEAD_BYTES,
            SENDS + 2,
            2,
            SendRing.OWN_BYTES + HelloHeader.HELLO_ACK_BYTES);

    /** Any thread uses the queues, under the lock, and completions may wait for as long as the program does not read. */
    private static final Set<GuardReport.Check> UNCHECKED =
            Set.of(GuardReport.Check.OWNERSHIP, GuardReport.Check.STALL);

    // A receive's id is its slot. A Send's is minus its bytes of the ring, less 3.
    private static final long READ = -1;
    private static final long PROBE = -2;
    private static final long SEND = -3;

    final Endpoint endpoint;
    final SharedBuffers shared;
    final ReceiveSlots slots;
    final SendRing ring;
    final ArrayDeque<Chunk> received = new ArrayDeque<>();

    /** Views the endpoint's region, and is accessed by index alone. */
    final ByteBuffer memory;

    /** On iWARP, a Send completes before it has arrived. */
    final boolean isIwarp;

    boolean isReading;

    private final ProtectionDomain domain;
    private int sendsInFlight;
    private long sends;

    SdpQueuePair(Worker worker, ProtectionDomain domain, SharedBuffers shared, EventQueue events) throws RdmaException {
        this.domain = domain;
        this.shared = shared;
        isIwarp = worker.device().info().transport().equals("iWARP");
        endpoint = worker.device().guard().exempt(UNCHECKED, () -> new Endpoint(worker, domain, events, LAYOUT));
        memory = endpoint.region.segment().asByteBuffer();
        slots = new ReceiveSlots(endpoint, memory, shared);
        ring = new SendRing(shared, endpoint.region, memory, (int) endpoint.spareOffset());
    }

    /** Makes the queue pair as new after a refusal. The caller has taken its flushed receives. */
    void reset() throws RdmaException {
        endpoint.queuePair.modify(QueuePairState.RESET);
        endpoint.queuePair.modify(QueuePairState.INIT);
        IntStream.range(0, ReceiveSlots.COUNT).forEach(endpoint::postReceive);
        endpoint.flush();
    }

    static ConnectParameters parameters(Device device) {
        int depth = Endpoint.readDepth(device, READ_DEPTH);
        return ConnectParameters.defaults().withReadDepths(depth, depth).withTimeout(SdpStream.PEER_TIMEOUT);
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

    boolean maySend() {
        return sendsInFlight < SENDS;
    }

    boolean isIdle() {
        return sendsInFlight == 0;
    }

    /** Returns where in {@link #memory} the next message's head goes. */
    int headOffset() {
        return (int) endpoint.sendOffset(sends);
    }

    /** Stages a message: its head, and the next bytes of the ring. */
    void send(int headLength, int ringLength) {
        StagedSend staged =
                endpoint.queuePair.sendQueue().send(SEND - ringLength, endpoint.region, headOffset(), headLength);
        if (ringLength > 0) {
            staged.and(ring.region(), ring.nextOffset(), ringLength);
            ring.posted += ringLength;
        }
        sends++;
        sendsInFlight++;
    }

    void sendGreeting(byte[] greeting) {
        int offset = (int) endpoint.spareOffset() + SendRing.OWN_BYTES;
        memory.put(offset, greeting);
        endpoint.queuePair.sendQueue().send(SEND, endpoint.region, offset, greeting.length);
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
            ring.onCompleted((int) (SEND - id));
        } else {
            received.add(slots.onReceived((int) id, (int) length));
        }
    }

    /** Ends the connection without waiting for anything. What was received can still be read. */
    void disconnect() {
        endpoint.queuePair.disconnect();
        Closer.closeLater(endpoint.queuePair, endpoint.completions);
        ring.free();
    }

    void freeMemory() {
        slots.free();
        endpoint.region.closeLater();
    }
}
