package dev.verbena.nfs.rdma;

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
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.common.Log;
import dev.verbena.common.QueuePairs;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.Line;
import dev.verbena.nfs.rpc.Reply;
import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.rpc.Requests;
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
import org.jspecify.annotations.Nullable;

/** A client's RDMA connection. Each call's memory is open to the server only until its reply. */
public final class RdmaLine implements Line {
    private static final Duration TICK = Duration.ofMillis(100);
    private static final int LONG_CALL_AT = Thresholds.INLINE;
    private static final int LONG_REPLY_AT = LONG_CALL_AT + Request.MAX_HEAD;
    private static final int SLOT_BYTES = LONG_REPLY_AT + Request.MAX_REPLY;

    /** The header of a message with one segment in each kind of chunk, and more. */
    private static final int HEADER_ROOM = 128;

    private static final int ERROR_BYTES = 20;

    private final Verbs verbs;
    private final Thresholds agreed;
    private final ArrayDeque<Slot> free = new ArrayDeque<>();
    private final ArrayDeque<Slot> sending = new ArrayDeque<>();
    private final Map<Integer, Slot> unanswered = new HashMap<>();
    private final ArrayDeque<byte[]> messages = new ArrayDeque<>();

    /** RFC 8166, 3.3.3. */
    private int credits = 1;

    public RdmaLine(Device device, ProtectionDomain domain, InetSocketAddress server, Duration timeout)
            throws RdmaException {
        verbs = new Verbs(
                device,
                domain,
                device.createEventQueue(),
                Requests.IN_FLIGHT,
                Requests.IN_FLIGHT,
                (long) Requests.IN_FLIGHT * SLOT_BYTES);
        try {
            Thresholds offered = Thresholds.of(device);
            ConnectParameters parameters = ConnectParameters.defaults()
                    .withPrivateData(offered.encode())
                    .withReadDepths(Verbs.readDepth(device), 1)
                    .withTimeout(timeout);
            PeerInfo peer = device.connectionManager().connect(verbs.queuePair, server, parameters);
            agreed = offered.agreedWith(Thresholds.decode(peer.privateData()));
        } catch (RdmaException | RuntimeException e) {
            verbs.close();
            throw e;
        }
        for (int slot = 0; slot < Requests.IN_FLIGHT; slot++) {
            free.add(new Slot(verbs.spareAt + (long) slot * SLOT_BYTES));
        }
    }

    @Override
    public void run(Requests requests) throws IOException {
        while (true) {
            boolean ended = verbs.queuePair.state() == QueuePairState.ERROR;
            verbs.completions.poll(this::onCompletion, 2 * Requests.IN_FLIGHT);
            for (byte[] message; (message = messages.poll()) != null; ) {
                onMessage(message, requests);
            }
            if (ended) {
                throw new RdmaException(verbs.queuePair.failure().orElseThrow());
            }
            for (Request request; !free.isEmpty() && (request = requests.next(credits)) != null; ) {
                send(request, free.pop());
            }
            requests.requireAnswers();
            verbs.completions.await(TICK);
            if (Thread.currentThread().isInterrupted()) {
                throw Threads.interrupted();
            }
        }
    }

    private void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (id == Verbs.UNNUMBERED) {
            sending.removeFirst().release();
        } else if (status == Status.SUCCESS) {
            messages.add(verbs.takeReceived(id, length));
        }
    }

    private void send(Request request, Slot slot) throws RdmaException {
        slot.request = request;
        slot.holders = 2;
        Request.Bulk sink = request.sink();
        slot.hasWriteChunk = sink != null && HEADER_ROOM + request.replyLimit() + sink.length() > agreed.receiveSize();
        List<Chunk> writes = sink != null && slot.hasWriteChunk
                ? List.of(new Chunk(List.of(slot.share(sink, Access.REMOTE_WRITE))))
                : List.of();
        Chunk reply = HEADER_ROOM + request.replyLimit() > agreed.receiveSize()
                ? new Chunk(List.of(slot.share(slot.part(LONG_REPLY_AT, request.replyLimit()), Access.REMOTE_WRITE)))
                : null;

        MemorySegment head = request.head.written();
        Request.Bulk source = request.source();
        List<Header.Read> reads = new ArrayList<>(0);
        boolean inline = HEADER_ROOM + head.byteSize() <= agreed.sendSize();
        if (!inline) {
            Request.Bulk copy = slot.part(LONG_CALL_AT, (int) head.byteSize());
            copy.bytes().copyFrom(head);
            reads.add(new Header.Read(0, slot.share(copy, Access.REMOTE_READ)));
        }
        if (source != null && HEADER_ROOM + head.byteSize() + source.length() > agreed.sendSize()) {
            reads.add(new Header.Read(head.byteSize(), slot.share(source, Access.REMOTE_READ)));
        }

        XdrWriter out = new XdrWriter(slot.part(0, Thresholds.INLINE).bytes());
        new Header(request.xid, Requests.IN_FLIGHT, inline, reads, writes, reply).encode(out);
        if (inline) {
            out.putFixed(head);
        }
        if (source != null && reads.isEmpty()) {
            out.putFixed(source.bytes());
        }
        unanswered.put(request.xid, slot);
        sending.add(slot);
        verbs.queuePair.sendQueue().send(Verbs.UNNUMBERED, verbs.region, slot.at, out.position());
        verbs.queuePair.sendQueue().flush();
    }

    /** A message that makes no sense is dropped in silence (RFC 8166, 4.5). */
    private void onMessage(byte[] message, Requests requests) {
        ByteBuffer fixed = ByteBuffer.wrap(message);
        Slot slot = message.length < ERROR_BYTES ? null : unanswered.get(fixed.getInt(0));
        if (slot == null || fixed.getInt(4) != Header.VERSION) {
            return;
        }
        Request request = requireNonNull(slot.request);
        if (fixed.getInt(12) == Header.RDMA_ERROR) {
            slot.revoke();
            finish(slot, fixed.getInt(8), requests);
            request.reply.completeExceptionally(
                    fixed.getInt(16) == Header.ERR_VERS
                            ? new ProtocolException("the server lacks RPC-over-RDMA version 1; use TCP")
                            : new CallRefusedException(
                                    CallRefusedException.Kind.CHUNKS, "the server refuses the call's chunks"));
            return;
        }
        try {
            XdrReader in = new XdrReader(message);
            Header header = Header.decode(in);
            Reply reply = replyOf(header, in, slot, request);
            finish(slot, header.credits(), requests);
            request.reply.complete(reply);
        } catch (XdrException e) {
            Log.info("dropped a malformed reply: " + e.getMessage());
        }
    }

    private Reply replyOf(Header header, XdrReader in, Slot slot, Request request) {
        long placed = slot.hasWriteChunk && !header.writes().isEmpty()
                ? header.writes().getFirst().length()
                : -1;
        Request.Bulk sink = request.sink();
        Header.require(sink == null || placed <= XdrReader.padded(sink.length()), "it overfills the Write chunk");
        Chunk chunk = header.reply();
        Header.require(
                header.inline() || (chunk != null && chunk.length() <= request.replyLimit()),
                "it overfills the Reply chunk");
        slot.revoke();
        MemorySegment body = header.inline() || chunk == null
                ? in.rest()
                : MemorySegment.ofArray(
                        slot.part(LONG_REPLY_AT, (int) chunk.length()).bytes().toArray(JAVA_BYTE));
        Header.require(Reply.xidOf(body).equals(OptionalInt.of(request.xid)), "it is not the reply to its call");
        return new Reply(new XdrReader(body), sink == null ? -1 : (int) Math.min(placed, sink.length()));
    }

    private void finish(Slot slot, int granted, Requests requests) {
        int xid = requireNonNull(slot.request).xid;
        credits = Math.clamp(Integer.toUnsignedLong(granted), 1, Requests.IN_FLIGHT);
        unanswered.remove(xid);
        requests.answered(xid);
        slot.release();
    }

    @Override
    public void wakeUp() {
        verbs.completions.wakeUp();
    }

    @Override
    public void close() {
        if (free.size() < Requests.IN_FLIGHT) {
            QueuePairs.abort(verbs.queuePair);
        }
        verbs.close();
    }

    /** The memory of one call, which is free once its Send has completed and its reply has come, in either order. */
    private final class Slot {
        final long at;
        final List<Grant> grants = new ArrayList<>(2);

        @Nullable
        Request request;

        boolean hasWriteChunk;
        int holders;

        Slot(long at) {
            this.at = at;
        }

        Request.Bulk part(int offset, int length) {
            return new Request.Bulk(verbs.region, (int) at + offset, length);
        }

        RemoteRegion share(Request.Bulk bulk, Access access) throws RdmaException {
            grants.add(verbs.queuePair.share(bulk.region(), bulk.offset(), bulk.length(), access));
            return grants.getLast().remote();
        }

        void revoke() {
            grants.forEach(Grant::close);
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
