package dev.verbena.nfs.rdma;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionHandler;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.PooledBuffer;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.RegionLease;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Endpoint;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcMessage;
import dev.verbena.nfs.rpc.RpcServer;
import dev.verbena.nfs.rpc.RpcServerTransport;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The responder's end of an RPC-over-RDMA connection. A call is received, waits for the connection's quota, has its Read chunks
 * pulled, is run by the {@link RpcServer}, and has its reply posted.
 *
 * <p>Once it is accepted, only tasks of its worker post, poll and touch this state. Other threads leave a reply or set a flag, and
 * schedule its task.
 */
final class RdmaServerTransport extends RpcServerTransport implements CompletionHandler {
    static final int CREDITS = 32;

    private static final int SEND_SLOTS = 8;

    /** Holds the transfers of any one message: its segments, each cut where another chunk comes between. */
    private static final int SEND_DEPTH = 2 * RpcRdmaHeader.MAX_SEGMENTS + 1;

    private static final Endpoint.Layout LAYOUT = new Endpoint.Layout(
            CREDITS, InlineThresholds.INLINE, SEND_SLOTS, InlineThresholds.INLINE, SEND_DEPTH, 1, 0);
    private static final int READ_DEPTH = 16;
    private static final int COMPLETIONS_PER_RUN = 32;
    /** A run starts no more calls once it has this much to send. So others get their turn, and data goes out while the core has it cached. */
    private static final int REPLY_BYTES_PER_RUN = 256 * 1024;

    private static final Duration CLOSE_CHECK_INTERVAL = Duration.ofMillis(10);

    // The ids of what is not a receive.
    private static final long UNNUMBERED = -1;
    private static final long PROBE = -2;

    private final RpcServer server;
    private final Worker worker;
    private final Task task;
    private final Consumer<RdmaServerTransport> onFreed;
    private final InlineThresholds offered;
    private final InlineThresholds agreed;

    /** These wait in their receive buffers. On the heap, those of all connections would take 256 MiB. */
    private final ArrayDeque<Slot> received = new ArrayDeque<>(2);

    private final ArrayDeque<CallReassembly> awaitingBuffer = new ArrayDeque<>(2);
    private final ArrayDeque<WorkRequest> unposted = new ArrayDeque<>(2);
    private final ArrayDeque<WorkRequest> posted = new ArrayDeque<>(2);

    /**
     * One for each of {@link #posted} that has transfers. All connections share the server's buffers, but the queue pair may have a domain
     * of its own.
     */
    private final ArrayDeque<RegionLease> leases = new ArrayDeque<>(2);

    /** From the disk threads. At most one for each active call. */
    private final Queue<Reply> replies = new ConcurrentLinkedQueue<>();

    private volatile @Nullable Endpoint endpoint;
    private volatile boolean wantsProbe;
    private boolean isConnected;
    private boolean isClosing;
    private boolean mayRead;
    private boolean isProbing;
    private boolean hasReceived;
    private int unanswered;
    private int sendsInFlight;
    private long sendSequence;
    private long replyBytesInRun;

    RdmaServerTransport(RpcServer server, Worker worker, PeerInfo info, Consumer<RdmaServerTransport> onFreed) {
        // Connections are spread over the workers, so these can afford a whole READ.
        super("rdma", Rpc.MAX_DATA, info.address(), server.clock);
        this.server = server;
        this.worker = worker;
        this.onFreed = onFreed;
        task = worker.newTask(this::serve);
        offered = InlineThresholds.of(worker.device());
        agreed = offered.agreedWith(InlineThresholds.decode(info.privateData()));
    }

    /** Runs on the listener's worker. */
    void accept(ProtectionDomain domain, ConnectRequest request) throws RdmaException {
        endpoint = new Endpoint(
                worker,
                domain,
                Endpoint.serverIsolation(worker.device()),
                worker.createEventQueue(this::onEvent),
                LAYOUT);
        request.startAccept(
                endpoint().queuePair,
                ConnectParameters.defaults()
                        .withPrivateData(offered.encode())
                        .withReadDepths(1, Endpoint.readDepth(worker.device(), READ_DEPTH))
                        .withTimeout(Timeouts.SILENCE_LIMIT));
    }

    private Endpoint endpoint() {
        return requireNonNull(endpoint);
    }

    @Override
    protected void wakeUp() {
        task.schedule();
    }

    @Override
    protected void probe() {
        if (Endpoint.needsKeepAlive(worker.device())) {
            wantsProbe = true;
            wakeUp();
        }
    }

    private void onEvent(Event event) {
        if (event instanceof Event.Connected connected) {
            isConnected = true;
            mayRead = connected.peer().outboundReads() > 0;
            wakeUp();
        } else if (event instanceof Event.ConnectFailed || event instanceof Event.Disconnected) {
            drop();
        }
    }

    /** The task. A failure closes only this connection. */
    private void serve() {
        try {
            for (Reply reply; (reply = replies.poll()) != null; ) {
                onReply(reply.call, reply.message);
            }
            if (isConnected && !isDropped()) {
                endpoint().completions.poll(this, COMPLETIONS_PER_RUN);
                advance();
                endpoint().completions.requestTask(task);
            }
        } catch (RdmaException | RuntimeException e) {
            Log.failure(identity, e);
            drop();
        }
        if (isDropped()) {
            closeLater();
        }
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status != Status.SUCCESS || isDropped()) {
            drop();
        } else if (id == PROBE) {
            isProbing = false;
        } else if (id != UNNUMBERED) {
            hasReceived = true;
            noteProgress();
            onMessage(new Slot(id, length));
        } else {
            endWaiting();
            onDone(posted.removeFirst());
        }
    }

    /** RFC 8166, 4.5 says which messages get an error, and which get nothing. */
    private void onMessage(Slot slot) {
        ByteBuffer fixed = endpoint().received(slot.id, slot.length).asByteBuffer();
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
        byte[] message = endpoint().received(slot.id, slot.length).toArray(JAVA_BYTE);
        endpoint().postReceive(slot.id);
        return message;
    }

    /** Starts a call that the quota has admitted. */
    private void begin(byte[] message) {
        ByteBuffer fixed = ByteBuffer.wrap(message);
        if (fixed.getInt(4) != RpcRdmaHeader.VERSION) {
            refuse(fixed.getInt(0), fixed.getInt(4), "its RPC-over-RDMA version is not 1");
            return;
        }
        CallReassembly arrival;
        try {
            XdrReader in = new XdrReader(message);
            RpcRdmaHeader header = RpcRdmaHeader.decode(in);
            XdrException.require(
                    mayRead || header.readList().isEmpty(), "it has a Read chunk, but its host serves no Reads");
            arrival = new CallReassembly(header, in.rest());
        } catch (XdrException e) {
            refuse(fixed.getInt(0), RpcRdmaHeader.VERSION, e.getMessage());
            return;
        }
        if (arrival.reads.isEmpty()) {
            run(arrival.header, RpcMessage.onHeap(arrival.inline));
        } else {
            awaitingBuffer.add(arrival);
        }
    }

    /** Answers a call with an error, and releases its share of the quota. */
    private void refuse(int xid, int version, @Nullable String why) {
        server.quota.end(this);
        server.counters.increment("malformed");
        Log.event(PeerEvent.REFUSE, identity, "refused a call from " + this + ": " + why);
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
    private void advance() throws RdmaException {
        replyBytesInRun = 0;
        while (!isDropped() && !received.isEmpty() && server.quota.tryBegin(this)) {
            begin(take(received.removeFirst()));
            if (replyBytesInRun >= REPLY_BYTES_PER_RUN) {
                wakeUp();
                break;
            }
        }
        for (PooledBuffer buffer; !awaitingBuffer.isEmpty() && (buffer = server.pollCallBuffer(this)) != null; ) {
            CallReassembly call = awaitingBuffer.removeFirst();
            call.prepare(buffer.segment());
            RpcMessage message = RpcMessage.in(buffer, call.length(), List.of());
            unposted.add(new RdmaRead(call.reads, message, call.header));
        }
        if (wantsProbe && hasReceived && !isProbing && posted.isEmpty()) {
            isProbing = true;
            endpoint().stageKeepAlive(PROBE);
        }
        wantsProbe = false;
        SendQueue sends = endpoint().queuePair.sendQueue();
        while (!unposted.isEmpty() && hasRoomFor(unposted.getFirst(), sends)) {
            posted.add(unposted.removeFirst());
            beginWaiting();
            switch (posted.getLast()) {
                case RdmaRead pull -> post(pull, sends);
                case RdmaWrite push -> post(push, sends);
            }
        }
        endpoint().flush();
    }

    private void run(RpcRdmaHeader header, RpcMessage call) {
        if (call.length() < Integer.BYTES || new XdrReader(call.bytes).getInt() != header.xid()) {
            call.release();
            refuse(header.xid(), RpcRdmaHeader.VERSION, "its two transaction IDs differ");
            return;
        }
        // A reply that needs the Reply chunk is written from its buffer.
        server.submit(this, call, agreed.sendSize() - header.size(), reply -> {
            if (worker.isCurrentThread()) {
                replyBytesInRun += requireNonNull(reply).length();
                onReply(header, reply);
            } else {
                replies.add(new Reply(header, reply));
                wakeUp();
            }
        });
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

    private RegionLease lease(RpcMessage message) throws RdmaException {
        leases.add(endpoint().queuePair.lease(requireNonNull(message.buffer()), 0, message.length()));
        return leases.getLast();
    }

    private void post(RdmaRead pull, SendQueue sends) throws RdmaException {
        RegionLease buffer = lease(pull.message);
        for (Iterator<Chunk.Transfer> reads = pull.transfers.iterator(); reads.hasNext(); ) {
            Chunk.Transfer read = reads.next();
            StagedSend staged = sends.read(
                    UNNUMBERED,
                    buffer.region(),
                    buffer.offset() + read.local(),
                    read.remote().length(),
                    read.remote(),
                    0);
            if (reads.hasNext()) {
                staged.unsignalled();
            }
        }
    }

    private void post(RdmaWrite push, SendQueue sends) throws RdmaException {
        if (!push.transfers.isEmpty()) {
            RegionLease buffer = lease(requireNonNull(push.message));
            for (Chunk.Transfer write : push.transfers) {
                long offset = buffer.offset() + write.local();
                sends.write(UNNUMBERED, buffer.region(), offset, write.remote().length(), write.remote(), 0)
                        .unsignalled();
            }
        }
        XdrWriter out = new XdrWriter(endpoint().sendSlot(sendSequence));
        push.content.accept(out);
        StagedSend send =
                sends.send(UNNUMBERED, endpoint().region, endpoint().sendOffset(sendSequence++), out.position());
        if (push.invalidates != null) {
            send.invalidating(push.invalidates);
            server.counters.increment("invalidations");
        }
        sendsInFlight++;
        unanswered--;
    }

    private void onDone(WorkRequest work) {
        if (!work.transfers().isEmpty()) {
            leases.removeFirst().close();
        }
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

    /** The device may use the posted buffers until the endpoint has closed, so the task runs again until then. */
    private void closeLater() {
        Endpoint closing = endpoint;
        if (!isClosing) {
            isClosing = true;
            server.onClosed(this);
            if (closing != null) {
                if (unanswered > 0 || !posted.isEmpty()) {
                    closing.queuePair.abort();
                }
                closing.closeLater();
            }
        }
        if (closing != null && !closing.region.isClosed()) {
            task.scheduleAfter(CLOSE_CHECK_INTERVAL);
            return;
        }
        while (!leases.isEmpty()) {
            leases.removeFirst().close();
        }
        for (WorkRequest work; (work = posted.isEmpty() ? unposted.poll() : posted.poll()) != null; ) {
            Optional.ofNullable(work.message()).ifPresent(RpcMessage::release);
        }
        onFreed.accept(this);
    }

    /** Frees a dropped connection before it returns. Any thread that may block. */
    void close() {
        Threads.runOn(worker, this::serve);
        Optional.ofNullable(endpoint).ifPresent(Endpoint::close);
        // A lease would keep the server's buffers from closing.
        Threads.runOn(worker, this::serve);
    }

    private record Slot(long id, long length) {}

    private record Reply(RpcRdmaHeader call, @Nullable RpcMessage message) {}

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
