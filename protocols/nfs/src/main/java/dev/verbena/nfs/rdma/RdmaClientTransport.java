package dev.verbena.nfs.rdma;

import static dev.verbena.nfs.rpc.PendingRequests.IN_FLIGHT;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Endpoint;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.PendingRequests;
import dev.verbena.nfs.rpc.RpcClientTransport;
import dev.verbena.nfs.rpc.RpcReply;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The requester's end of an RPC-over-RDMA connection. Each call's chunks are open to the server only until its reply.
 *
 * <p>Only its task posts and polls, on one of the device's workers. The thread in {@link #run} just waits for the connection to fail.
 */
public final class RdmaClientTransport implements RpcClientTransport {
    private static final int READ_DEPTH = 16;

    /** The id of a Send. A receive's id is its slot. */
    private static final long UNNUMBERED = -1;

    private static final int LONG_CALL_AT = InlineThresholds.INLINE;
    private static final int LONG_REPLY_AT = LONG_CALL_AT + RpcRequest.MAX_HEAD;
    private static final int SLOT_BYTES = LONG_REPLY_AT + RpcRequest.MAX_REPLY;

    /** The header of a message with one segment in each kind of chunk, and more. */
    private static final int HEADER_ROOM = 128;

    private static final int ERROR_BYTES = 20;

    private static final Endpoint.Layout LAYOUT =
            new Endpoint.Layout(IN_FLIGHT, InlineThresholds.INLINE, IN_FLIGHT, SLOT_BYTES, IN_FLIGHT, 1, 0);

    private final PendingRequests requests;
    private final Worker worker;
    private final Task task;
    private final Endpoint endpoint;
    private final InlineThresholds agreed;
    private final ArrayDeque<Slot> free = new ArrayDeque<>();
    private final ArrayDeque<Slot> sending = new ArrayDeque<>();
    private final Map<Integer, Slot> unanswered = new HashMap<>();
    private final BlockingQueue<IOException> failure = new ArrayBlockingQueue<>(1);
    private volatile boolean isRunning;

    /** RFC 8166, 3.3.3. */
    private int credits = 1;

    public RdmaClientTransport(
            ProtectionDomain domain, InetSocketAddress server, Duration timeout, PendingRequests requests)
            throws RdmaException {
        this.requests = requests;
        Device device = domain.device();
        worker = device.nextWorker();
        task = worker.newTask(this::serve);
        endpoint = new Endpoint(worker, domain, worker.createEventQueue(_ -> wakeUp()), LAYOUT);
        try {
            InlineThresholds offered = InlineThresholds.of(device);
            ConnectParameters parameters = ConnectParameters.defaults()
                    .withPrivateData(offered.encode())
                    .withReadDepths(Endpoint.readDepth(device, READ_DEPTH), 1)
                    .withTimeout(timeout);
            PeerInfo peer = device.connectionManager().connect(endpoint.queuePair, server, parameters);
            agreed = offered.agreedWith(InlineThresholds.decode(peer.privateData()));
        } catch (RdmaException | RuntimeException e) {
            endpoint.close();
            throw e;
        }
        for (int slot = 0; slot < IN_FLIGHT; slot++) {
            free.add(new Slot(endpoint.sendOffset(slot)));
        }
    }

    @Override
    public void run() throws IOException {
        isRunning = true;
        wakeUp();
        try {
            while (!worker.device().isClosed()) {
                IOException cause = failure.poll(TICK.toNanos(), TimeUnit.NANOSECONDS);
                if (cause != null) {
                    throw cause;
                }
                requests.requireAnswers();
            }
            throw new RdmaException(Reason.CLOSED, worker.device() + " is closed");
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
    }

    private void serve() {
        if (!isRunning) {
            return;
        }
        try {
            boolean ended = endpoint.queuePair.state() == QueuePairState.ERROR;
            endpoint.completions.poll(this::onCompletion, 2 * IN_FLIGHT);
            if (ended) {
                throw new RdmaException(endpoint.queuePair.failure().orElseThrow());
            }
            for (RpcRequest request; !free.isEmpty() && (request = requests.next(credits)) != null; ) {
                send(request, free.pop());
            }
            endpoint.flush();
            endpoint.completions.requestTask(task);
        } catch (IOException | RuntimeException | Error e) {
            isRunning = false;
            failure.add(e instanceof IOException known ? known : Failures.withMessage(e.toString(), e));
        }
    }

    private void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (id == UNNUMBERED) {
            sending.removeFirst().release();
        } else if (status == Status.SUCCESS) {
            byte[] message = endpoint.received(id, length).toArray(JAVA_BYTE);
            endpoint.postReceive(id);
            onMessage(message);
        }
    }

    private void send(RpcRequest request, Slot slot) throws RdmaException {
        slot.request = request;
        slot.holders = 2;
        RpcRequest.Bulk sink = request.sink;
        slot.hasWriteChunk = sink != null && HEADER_ROOM + request.replyLimit + sink.length() > agreed.receiveSize();
        List<Chunk> writes = sink != null && slot.hasWriteChunk
                ? List.of(new Chunk(List.of(slot.share(sink, Access.REMOTE_WRITE))))
                : List.of();
        Chunk reply = HEADER_ROOM + request.replyLimit > agreed.receiveSize()
                ? new Chunk(List.of(slot.share(slot.part(LONG_REPLY_AT, request.replyLimit), Access.REMOTE_WRITE)))
                : null;

        MemorySegment head = request.head.written();
        RpcRequest.Bulk source = request.source;
        List<RpcRdmaHeader.ReadSegment> reads = new ArrayList<>(0);
        boolean inline = HEADER_ROOM + head.byteSize() <= agreed.sendSize();
        if (!inline) {
            RpcRequest.Bulk copy = slot.part(LONG_CALL_AT, (int) head.byteSize());
            copy.bytes().copyFrom(head);
            reads.add(new RpcRdmaHeader.ReadSegment(0, slot.share(copy, Access.REMOTE_READ)));
        }
        if (source != null && HEADER_ROOM + head.byteSize() + source.length() > agreed.sendSize()) {
            reads.add(new RpcRdmaHeader.ReadSegment(head.byteSize(), slot.share(source, Access.REMOTE_READ)));
        }

        XdrWriter out = new XdrWriter(slot.part(0, InlineThresholds.INLINE).bytes());
        new RpcRdmaHeader(request.xid, IN_FLIGHT, inline, reads, writes, reply).encode(out);
        if (inline) {
            out.putFixed(head);
        }
        if (source != null && reads.isEmpty()) {
            out.putFixed(source.bytes());
        }
        unanswered.put(request.xid, slot);
        sending.add(slot);
        endpoint.queuePair.sendQueue().send(UNNUMBERED, endpoint.region, slot.at, out.position());
    }

    /** A message that makes no sense is dropped in silence (RFC 8166, 4.5). */
    private void onMessage(byte[] message) {
        ByteBuffer fixed = ByteBuffer.wrap(message);
        Slot slot = message.length < ERROR_BYTES ? null : unanswered.get(fixed.getInt(0));
        if (slot == null || fixed.getInt(4) != RpcRdmaHeader.VERSION) {
            return;
        }
        RpcRequest request = requireNonNull(slot.request);
        if (fixed.getInt(12) == RpcRdmaHeader.RDMA_ERROR) {
            slot.revoke();
            finish(slot, fixed.getInt(8));
            request.reply.completeExceptionally(
                    fixed.getInt(16) == RpcRdmaHeader.ERR_VERS
                            ? new ProtocolException("the server lacks RPC-over-RDMA version 1; use TCP")
                            : new CallRefusedException(
                                    CallRefusedException.Kind.CHUNKS, "the server refuses the call's chunks"));
            return;
        }
        try {
            XdrReader in = new XdrReader(message);
            RpcRdmaHeader header = RpcRdmaHeader.decode(in);
            RpcReply reply = replyOf(header, in, slot, request);
            finish(slot, header.credits());
            request.reply.complete(reply);
        } catch (XdrException e) {
            Log.info("dropped a malformed reply: " + e.getMessage());
        }
    }

    private RpcReply replyOf(RpcRdmaHeader header, XdrReader in, Slot slot, RpcRequest request) {
        long placed = slot.hasWriteChunk && !header.writeList().isEmpty()
                ? header.writeList().getFirst().length()
                : -1;
        RpcRequest.Bulk sink = request.sink;
        XdrException.require(sink == null || placed <= XdrReader.padded(sink.length()), "it overfills the Write chunk");
        Chunk chunk = header.replyChunk();
        XdrException.require(
                header.inline() || (chunk != null && chunk.length() <= request.replyLimit),
                "it overfills the Reply chunk");
        slot.revoke();
        MemorySegment body = header.inline() || chunk == null
                ? in.rest()
                : MemorySegment.ofArray(
                        slot.part(LONG_REPLY_AT, (int) chunk.length()).bytes().toArray(JAVA_BYTE));
        XdrException.require(
                RpcReply.xidOf(body).equals(OptionalInt.of(request.xid)), "it is not the reply to its call");
        return new RpcReply(new XdrReader(body), sink == null ? -1 : (int) Math.min(placed, sink.length()));
    }

    private void finish(Slot slot, int granted) {
        int xid = requireNonNull(slot.request).xid;
        credits = Math.clamp(Integer.toUnsignedLong(granted), 1, IN_FLIGHT);
        unanswered.remove(xid);
        requests.answered(xid);
        slot.release();
    }

    @Override
    public void wakeUp() {
        task.schedule();
    }

    @Override
    public void close() {
        Threads.runOn(worker, () -> {
            isRunning = false;
            if (free.size() < IN_FLIGHT) {
                endpoint.queuePair.abort();
            }
            endpoint.handOver();
        });
        endpoint.close();
    }

    /** The memory of one call, which is free once its Send has completed and its reply has come, in either order. */
    private final class Slot {
        final long at;
        final List<Grant> grants = new ArrayList<>(2);

        @Nullable
        RpcRequest request;

        boolean hasWriteChunk;
        int holders;

        Slot(long at) {
            this.at = at;
        }

        RpcRequest.Bulk part(int offset, int length) {
            return new RpcRequest.Bulk(endpoint.region, (int) at + offset, length);
        }

        RemoteRegion share(RpcRequest.Bulk bulk, Access access) throws RdmaException {
            grants.add(endpoint.queuePair.share(bulk.region(), bulk.offset(), bulk.length(), access));
            return grants.getLast().remote();
        }

        void revoke() {
            grants.forEach(Grant::revoke);
            grants.clear();
        }

        void release() {
            if (--holders == 0) {
                request = null;
                free.push(this);
            }
        }
    }
}
