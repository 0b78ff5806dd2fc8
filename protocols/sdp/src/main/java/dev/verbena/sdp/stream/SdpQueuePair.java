package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Limit;
import dev.verbena.LimitExceededException;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.common.Closer;
import dev.verbena.common.KeepAliveProbe;
import dev.verbena.common.Log;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The queue pair and completion queue of one connection, and its registered send and receive buffers. Guarded by its
 * {@link SdpStream}'s lock.
 */
final class SdpQueuePair implements CompletionHandler {
    static final int RECEIVES = 16;

    /** A connection starts with short receives, and gets long ones once its peer asks. */
    static final int SHORT = Bsdh.BYTES + 8 * 1024;

    static final int LONG = Bsdh.BYTES + 64 * 1024;
    static final int RING = 256 * 1024;

    private static final int OVERFLOW = RING + 2 * LONG;
    private static final int SENDS = 32;
    private static final int HEAD_BYTES = 256;
    private static final long HEADS_AT = RING;
    private static final long RECEIVES_AT = HEADS_AT + SENDS * HEAD_BYTES;
    private static final int READ_DEPTH = 4;

    // A receive's id is its slot, and those of the long ones follow. A Send's is minus its bytes of the ring, less 3.
    private static final long READ = -1;
    private static final long PROBE = -2;
    private static final long SEND = -3;

    final QueuePair queuePair;
    final CompletionQueue completions;
    final ArrayDeque<ReceivedMessage> received = new ArrayDeque<>();

    /** On iWARP, a Send completes before it has arrived. */
    final boolean isIwarp;

    /** The total bytes of the ring whose Sends have completed. */
    long ringBytesCompleted;

    boolean isReading;

    private final ProtectionDomain domain;
    private final Region memory;
    private @Nullable Region longReceives;
    private @Nullable Region overflow;
    private int shortPosted;
    private int sendsInFlight;
    private int nextHead;

    SdpQueuePair(Device device, ProtectionDomain domain, EventQueue events) throws RdmaException {
        this.domain = domain;
        isIwarp = device.info().transport().equals("iWARP");
        Closer closer = new Closer();
        try {
            memory = closer.add(domain.allocate(RECEIVES_AT + RECEIVES * SHORT));
            completions = closer.add(device.createCompletionQueue(RECEIVES + SENDS + 2));
            queuePair = closer.add(domain.createQueuePair(QueuePairOptions.reliable(completions)
                    .withDepths(SENDS + 2, RECEIVES)
                    .withSegments(2, 1)
                    .withInlineSize(0)
                    .withEvents(events)));
            IntStream.range(0, RECEIVES).forEach(this::postReceive);
            flush();
        } catch (RdmaException | RuntimeException e) {
            closer.close();
            throw e;
        }
    }

    static ConnectParameters parameters(Device device) {
        int depth = (int) Math.min(READ_DEPTH, device.capabilities().limit(Limit.READ_DEPTH));
        return ConnectParameters.defaults().withReadDepths(depth, depth).withTimeout(SdpStream.PEER_TIMEOUT);
    }

    MemorySegment ring() {
        return memory.segment().asSlice(0, RING);
    }

    void postReceive(int slot) {
        if (longReceives == null) {
            queuePair.receiveQueue().receive(slot, memory, RECEIVES_AT + (long) slot * SHORT, SHORT);
            shortPosted++;
        } else {
            queuePair.receiveQueue().receive(RECEIVES + slot, longReceives, (long) slot * LONG, LONG);
        }
    }

    /** Makes the receives that are posted from now on long, if there is the memory. */
    void grow() {
        try {
            longReceives = longReceives != null ? longReceives : domain.allocate((long) RECEIVES * LONG);
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("an SDP connection keeps its short buffers: " + e.getMessage());
        }
    }

    /** Returns a buffer for {@link ReceiveBuffer#overflowInto}, or null if there is not the memory. */
    @Nullable
    MemorySegment allocateOverflow() {
        try {
            overflow = domain.allocate(OVERFLOW);
            return overflow.segment();
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("an SDP connection takes its peer's last bytes only as they are read: " + e.getMessage());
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
        return memory.segment().asSlice(HEADS_AT + (long) nextHead * HEAD_BYTES, HEAD_BYTES);
    }

    void send(int headLength, int ringAt, int ringLength) {
        StagedSend staged = queuePair
                .sendQueue()
                .send(SEND - ringLength, memory, HEADS_AT + (long) nextHead * HEAD_BYTES, headLength);
        if (ringLength > 0) {
            staged.and(memory, ringAt, ringLength);
        }
        nextHead = (nextHead + 1) % SENDS;
        sendsInFlight++;
    }

    void read(Region target, RemoteRegion source) {
        queuePair.sendQueue().read(READ, target, 0, source.length(), source, 0);
        isReading = true;
    }

    /** An empty Write needs no receive, and fails if the peer is gone. */
    void postKeepAlive() {
        if (isIdle() && queuePair.sendQueue().available() > SENDS + 1) {
            KeepAliveProbe.stage(queuePair.sendQueue(), PROBE, memory);
        }
    }

    /** Posts the staged work requests, and hands both queues over so that any thread may use them next. */
    void flush() {
        queuePair.receiveQueue().flush();
        queuePair.sendQueue().flush();
        queuePair.receiveQueue().handOver();
        queuePair.sendQueue().handOver();
    }

    int poll() {
        int count = completions.poll(this, RECEIVES + SENDS + 2);
        completions.handOver();
        return count;
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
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
            received.add(new ReceivedMessage(
                    (int) id, memory.segment().asSlice(RECEIVES_AT + id * SHORT, SHORT), (int) length));
        } else {
            received.add(new ReceivedMessage(
                    (int) id - RECEIVES,
                    requireNonNull(longReceives).segment().asSlice((id - RECEIVES) * LONG, LONG),
                    (int) length));
        }
    }

    /** Ends the connection without waiting for anything. What was received can still be read. */
    void disconnect() {
        queuePair.disconnect();
        queuePair.closeLater();
        completions.closeLater();
    }

    void freeMemory() {
        memory.closeLater();
        if (longReceives != null) {
            longReceives.closeLater();
        }
        if (overflow != null) {
            overflow.closeLater();
        }
    }

    record ReceivedMessage(int slot, MemorySegment buffer, int length) {
        MemorySegment bytes() {
            return buffer.asSlice(0, length);
        }
    }
}
