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

    /** The most Sends in a row that ask for no completion, and the most bytes of the ring that they may hold. */
    private static final int MAX_UNSIGNALLED = 7;

    private static final int MAX_UNSIGNALLED_BYTES = SendRing.OWN_BYTES / 4;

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

    // A receive's id is its slot. A signalled Send's is below SEND, and says how many Sends and bytes of the ring it
    // completes.
    private static final long READ = -1;
    private static final long PROBE = -2;
    private static final long SEND = -3;
    private static final int COUNT_BITS = 8;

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
    private final Runnable flushSends;
    private boolean hasStagedSends;
    private int sendsInFlight;
    private long sends;

    // Of the Sends since the last signalled one.
    private int unsignalled;
    private int unsignalledBytes;

    SdpQueuePair(Worker worker, ProtectionDomain domain, SharedBuffers shared, EventQueue events) throws RdmaException {
        this.domain = domain;
        this.shared = shared;
        isIwarp = worker.device().info().transport().equals("iWARP");
        endpoint = worker.device().guard().exempt(UNCHECKED, () -> new Endpoint(worker, domain, events, LAYOUT));
        flushSends = endpoint.queuePair.sendQueue()::flush;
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

    /** Returns whether no completion of a Send is to come. */
    boolean isIdle() {
        return sendsInFlight == unsignalled;
    }

    /** Returns where in {@link #memory} the next message's head goes. */
    int headOffset() {
        return (int) endpoint.sendOffset(sends);
    }

    /**
     * Stages a message: its head, and the next bytes of the ring. A completion on iWARP proves no delivery, and only frees memory. So short
     * data goes unsignalled there, which spares a selector a wake-up for each write.
     */
    void send(int headLength, int ringLength) {
        unsignalled++;
        unsignalledBytes += ringLength;
        StagedSend staged = endpoint.queuePair
                .sendQueue()
                .send(sendId(unsignalled, unsignalledBytes), endpoint.region, headOffset(), headLength);
        if (ringLength > 0) {
            staged.and(ring.region(), ring.nextOffset(), ringLength);
            ring.posted += ringLength;
        }
        if (isIwarp
                && ringLength > 0
                && !ring.isBorrowed()
                && unsignalled <= MAX_UNSIGNALLED
                && unsignalledBytes <= MAX_UNSIGNALLED_BYTES) {
            staged.unsignalled();
        } else {
            unsignalled = 0;
            unsignalledBytes = 0;
        }
        hasStagedSends = true;
        sends++;
        sendsInFlight++;
    }

    private static long sendId(int count, int ringBytes) {
        return SEND - ((long) ringBytes << COUNT_BITS | count);
    }

    void sendGreeting(byte[] greeting) {
        int offset = (int) endpoint.spareOffset() + SendRing.OWN_BYTES;
        memory.put(offset, greeting);
        endpoint.queuePair.sendQueue().send(sendId(1, 0), endpoint.region, offset, greeting.length);
        hasStagedSends = true;
        sendsInFlight++;
    }

    void read(Region target, RemoteRegion source) {
        endpoint.queuePair.sendQueue().read(READ, target, 0, source.length(), source, 0);
        hasStagedSends = true;
        isReading = true;
    }

    void postKeepAlive() {
        if (isIdle() && endpoint.queuePair.sendQueue().available() + unsignalled > SENDS + 1) {
            endpoint.stageKeepAlive(PROBE);
            hasStagedSends = true;
        }
    }

    /** Posts what is staged, in the order of {@link Endpoint#flush}. */
    void flush() {
        endpoint.queuePair.receiveQueue().flush();
        if (hasStagedSends) {
            hasStagedSends = false;
            InliningBarrier.run(flushSends);
        }
    }

    void onCompletion(long id, Status status, long length) {
        if (status != Status.SUCCESS || id == PROBE) {
            return;
        }
        if (id == READ) {
            isReading = false;
        } else if (id <= SEND) {
            sendsInFlight -= (int) (SEND - id) & ((1 << COUNT_BITS) - 1);
            ring.onCompleted((int) ((SEND - id) >> COUNT_BITS));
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
