package dev.verbena.nfs.rdma;

import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.common.KeepAliveProbe;
import dev.verbena.common.Log;
import dev.verbena.common.QueuePairs;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.rpc.RpcMessage;
import dev.verbena.nfs.rpc.RpcServer;
import dev.verbena.nfs.rpc.RpcServerTransport;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The responder's end of an RPC-over-RDMA connection. A call is received, waits for the connection's quota, has its Read chunks
 * pulled, runs on a worker, and has its reply posted.
 *
 * <p>Only the {@link RdmaRpcListener}'s thread posts, polls and touches this state. Workers hand their replies over with
 * {@link RdmaRpcListener#submit}.
 */
final class RdmaServerTransport extends RpcServerTransport implements CompletionHandler {
    static final int CREDITS = 32;

    private static final int SEND_SLOTS = 8;

    /** Holds the transfers of any one message: its segments, each cut where another chunk comes between. */
    private static final int SEND_DEPTH = 2 * RpcRdmaHeader.MAX_SEGMENTS + 1;

    private static final int COMPLETIONS_PER_TURN = 32;
    private static final long PROBE = -2;

    private final RdmaRpcListener listener;
    private final RpcServer server;
    private final InlineThresholds offered;
    private final InlineThresholds agreed;
    private final EventQueue events;
    /** These wait in their receive buffers. On the heap, those of all connections would take 256 MiB. */
    private final ArrayDeque<Slot> received = new ArrayDeque<>(2);

    private final ArrayDeque<ReceivedCall> awaitingBuffer = new ArrayDeque<>(2);
    private final ArrayDeque<WorkRequest> unposted = new ArrayDeque<>(2);
    private final ArrayDeque<WorkRequest> posted = new ArrayDeque<>(2);
    /** Actions that a poll has deferred. They may wait for a lock, which a completion handler must not. */
    private final ArrayDeque<Runnable> polled = new ArrayDeque<>(2);

    private @Nullable QueuePairResources resources;
    private boolean mayRead;
    private boolean isProbing;
    private boolean hasReceived;
    private int unanswered;

    private int sendsInFlight;
    private int nextSendSlot;

    RdmaServerTransport(
            RdmaRpcListener listener, RpcServer server, PeerInfo info, InlineThresholds offered, EventQueue events) {
        super(info.address());
        this.listener = listener;
        this.server = server;
        this.offered = offered;
        this.agreed = offered.agreedWith(InlineThresholds.decode(info.privateData()));
        this.events = events;
    }

    CompletionQueue accept(Device device, ProtectionDomain domain, ConnectRequest request) throws RdmaException {
        QueuePairResources made = new QueuePairResources(
                device, domain, events, CREDITS, SEND_DEPTH, (long) SEND_SLOTS * InlineThresholds.INLINE);
        resources = made;
        made.queuePair.setAttachment(this);
        request.startAccept(
                made.queuePair,
                ConnectParameters.defaults()
                        .withPrivateData(offered.encode())
                        .withReadDepths(1, QueuePairResources.readDepth(device))
                        .withTimeout(Timeouts.SILENCE_LIMIT));
        return made.completions;
    }

    @Override
    public String transport() {
        return "rdma";
    }

    @Override
    protected void onDropped() {
        listener.submit(this, () -> {});
    }

    @Override
    protected void probe() {
        listener.submit(this, () -> {
            if (resources != null
                    && hasReceived
                    && !isProbing
                    && posted.isEmpty()
                    && KeepAliveProbe.isNeededOn(resources.queuePair.device())) {
                isProbing = true;
                KeepAliveProbe.stage(resources.queuePair.sendQueue(), PROBE, resources.region);
            }
        });
    }

    void onConnected(PeerInfo info) {
        mayRead = info.outboundReads() > 0;
        poll();
    }

    void poll() {
        CompletionQueue completions = requireNonNull(resources).completions;
        completions.poll(this, COMPLETIONS_PER_TURN);
        for (Runnable step; !isDropped() && (step = polled.poll()) != null; ) {
            step.run();
        }
        completions.requestEvent(events);
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status != Status.SUCCESS) {
            polled.add(this::drop);
        } else if (id == PROBE) {
            isProbing = false;
        } else if (id != QueuePairResources.UNNUMBERED) {
            hasReceived = true;
            noteProgress();
            polled.add(() -> onMessage(new Slot(id, length)));
        } else {
            endWaiting();
            polled.add(() -> onDone(posted.removeFirst()));
        }
    }

    /** RFC 8166, 4.5 says which messages get an error, and which get nothing. */
    private void onMessage(Slot slot) {
        ByteBuffer fixed =
                requireNonNull(resources).received(slot.id, slot.length).asByteBuffer();
        if (slot.length < RpcRdmaHeader.MIN_BYTES
                || (fixed.getInt(4) == RpcRdmaHeader.VERSION && fixed.getInt(12) == RpcRdmaHeader.RDMA_ERROR)) {
            server.counters.increment("malformed");
            take(slot);
        } else if (++unanswered > CREDITS) {
            server.expel(this, "it has sent more than the " + CREDITS + " calls that it has credits for");
        } else {
            received.add(slot);
        }
    }

    private byte[] take(Slot slot) {
        return requireNonNull(resources).takeReceived(slot.id, slot.length);
    }

    /** Starts a call that the quota has admitted. */
    private void begin(byte[] message) {
        ByteBuffer fixed = ByteBuffer.wrap(message);
        if (fixed.getInt(4) != RpcRdmaHeader.VERSION) {
            refuse(fixed.getInt(0), fixed.getInt(4), "its RPC-over-RDMA version is not 1");
            return;
        }
        ReceivedCall arrival;
        try {
            XdrReader in = new XdrReader(message);
            RpcRdmaHeader header = RpcRdmaHeader.decode(in);
            RpcRdmaHeader.require(
                    mayRead || header.readList().isEmpty(), "it has a Read chunk, but its host serves no Reads");
            arrival = new ReceivedCall(header, in.rest(), new CallReassembly(header, in.rest()));
        } catch (XdrException e) {
            refuse(fixed.getInt(0), RpcRdmaHeader.VERSION, e.getMessage());
            return;
        }
        if (arrival.reassembly.reads.isEmpty()) {
            run(arrival.header, RpcMessage.onHeap(arrival.inline));
        } else {
            awaitingBuffer.add(arrival);
        }
    }

    /** Answers a call with an error, and releases its share of the quota. */
    private void refuse(int xid, int version, @Nullable String why) {
        server.quota.end(this);
        server.counters.increment("malformed");
        Log.info("refused a call from " + this + ": " + why);
        unposted.add(new RdmaWrite(List.of(), null, null, out -> {
            out.putInt(xid).putInt(version).putInt(CREDITS).putInt(RpcRdmaHeader.RDMA_ERROR);
            if (version == RpcRdmaHeader.VERSION) {
                out.putInt(RpcRdmaHeader.ERR_CHUNK);
            } else {
                out.putInt(RpcRdmaHeader.ERR_VERS).putInt(RpcRdmaHeader.VERSION).putInt(RpcRdmaHeader.VERSION);
            }
        }));
    }

    /** Starts and posts whatever has room by now. */
    void advance() {
        while (!received.isEmpty() && server.quota.tryBegin(this)) {
            begin(take(received.removeFirst()));
        }
        if (!awaitingBuffer.isEmpty()) {
            listener.askForCallBuffer(this);
        }
        SendQueue sends = requireNonNull(resources).queuePair.sendQueue();
        while (!unposted.isEmpty() && hasRoomFor(unposted.getFirst(), sends)) {
            posted.add(unposted.removeFirst());
            beginWaiting();
            switch (posted.getLast()) {
                case RdmaRead pull -> post(pull, sends);
                case RdmaWrite push -> post(push, sends);
            }
        }
        sends.flush();
    }

    void onCallBuffer(Region buffer) {
        ReceivedCall arrival = awaitingBuffer.removeFirst();
        arrival.reassembly.prepare(buffer.segment());
        unposted.add(new RdmaRead(
                arrival.reassembly.reads,
                RpcMessage.in(server.callBuffers, buffer, arrival.reassembly.length(), List.of()),
                arrival.header));
    }

    private void run(RpcRdmaHeader header, RpcMessage call) {
        if (call.length() < Integer.BYTES || new XdrReader(call.bytes()).getInt() != header.xid()) {
            call.release();
            refuse(header.xid(), RpcRdmaHeader.VERSION, "its two transaction IDs differ");
            return;
        }
        // A reply that needs the Reply chunk is written from its buffer.
        server.submit(
                this,
                call,
                agreed.sendSize() - header.size(),
                reply -> listener.submit(this, () -> onReply(header, reply)));
    }

    private void onReply(RpcRdmaHeader call, @Nullable RpcMessage reply) {
        if (reply == null) {
            server.quota.end(this);
            unanswered--;
        } else if (isDropped()) {
            reply.release();
        } else {
            try {
                ReplyPlacement placement = new ReplyPlacement(call, reply, CREDITS, agreed.sendSize());
                RemoteRegion spent = agreed.invalidation() ? call.firstSegment().orElse(null) : null;
                unposted.add(new RdmaWrite(placement.writes, reply, spent, placement::encode));
            } catch (XdrException e) {
                reply.release();
                refuse(call.xid(), RpcRdmaHeader.VERSION, e.getMessage());
            }
        }
    }

    private boolean hasRoomFor(WorkRequest work, SendQueue sends) {
        return sends.available() > work.transfers().size() && (work instanceof RdmaRead || sendsInFlight < SEND_SLOTS);
    }

    private static void post(RdmaRead pull, SendQueue sends) {
        Region buffer = requireNonNull(pull.message.buffer());
        for (Iterator<Chunk.Transfer> reads = pull.transfers.iterator(); reads.hasNext(); ) {
            Chunk.Transfer read = reads.next();
            StagedSend staged = sends.read(
                    QueuePairResources.UNNUMBERED,
                    buffer,
                    read.local(),
                    read.remote().length(),
                    read.remote(),
                    0);
            if (reads.hasNext()) {
                staged.unsignalled();
            }
        }
    }

    private void post(RdmaWrite push, SendQueue sends) {
        for (Chunk.Transfer write : push.transfers) {
            Region buffer = requireNonNull(requireNonNull(push.message).buffer());
            sends.write(
                            QueuePairResources.UNNUMBERED,
                            buffer,
                            write.local(),
                            write.remote().length(),
                            write.remote(),
                            0)
                    .unsignalled();
        }
        Region slots = requireNonNull(resources).region;
        long at = resources.spareAt + (long) nextSendSlot * InlineThresholds.INLINE;
        XdrWriter out = new XdrWriter(slots.segment().asSlice(at, InlineThresholds.INLINE));
        push.content.accept(out);
        StagedSend send = sends.send(QueuePairResources.UNNUMBERED, slots, at, out.position());
        if (push.invalidates != null) {
            send.invalidating(push.invalidates);
            server.counters.increment("invalidations");
        }
        nextSendSlot = (nextSendSlot + 1) % SEND_SLOTS;
        sendsInFlight++;
        unanswered--;
    }

    private void onDone(WorkRequest work) {
        switch (work) {
            case RdmaRead pull -> run(pull.header, pull.message);
            case RdmaWrite push -> {
                sendsInFlight--;
                if (push.message != null) {
                    push.message.release();
                    server.quota.end(this);
                }
            }
        }
    }

    /** Frees everything, and returns the completion queue that it had, or null if it was closed before. */
    @Nullable
    CompletionQueue close() {
        QueuePairResources closing = resources;
        if (closing == null) {
            return null;
        }
        resources = null;
        drop();
        if (unanswered > 0 || !posted.isEmpty()) {
            QueuePairs.abort(closing.queuePair);
        }
        closing.close();
        Stream.concat(unposted.stream(), posted.stream())
                .map(WorkRequest::message)
                .filter(Objects::nonNull)
                .forEach(RpcMessage::release);
        return closing.completions;
    }

    private record Slot(long id, long length) {}

    private record ReceivedCall(RpcRdmaHeader header, MemorySegment inline, CallReassembly reassembly) {}

    /** Requests that are posted together. Only the last is signalled. */
    private sealed interface WorkRequest {
        List<Chunk.Transfer> transfers();

        @Nullable
        RpcMessage message();
    }

    private record RdmaRead(List<Chunk.Transfer> transfers, RpcMessage message, RpcRdmaHeader header)
            implements WorkRequest {}

    private record RdmaWrite(
            List<Chunk.Transfer> transfers,
            @Nullable RpcMessage message,
            @Nullable RemoteRegion invalidates,
            Consumer<XdrWriter> content)
            implements WorkRequest {}
}
