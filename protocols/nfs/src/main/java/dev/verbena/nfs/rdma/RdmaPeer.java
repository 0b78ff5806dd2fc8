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
import dev.verbena.nfs.rpc.Message;
import dev.verbena.nfs.rpc.Peer;
import dev.verbena.nfs.rpc.RpcServer;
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
 * A client's RDMA connection, which belongs to the service's thread. A call is received, waits to become active, has its
 * Read chunks pulled, runs on a worker, and has its reply posted.
 */
final class RdmaPeer extends Peer implements CompletionHandler {
    static final int CREDITS = 32;

    private static final int SEND_SLOTS = 8;

    /** Holds the transfers of any one message: its segments, each cut where another chunk comes between. */
    private static final int SEND_DEPTH = 2 * Header.MAX_SEGMENTS + 1;

    private static final int COMPLETIONS_PER_TURN = 32;
    private static final long PROBE = -2;

    private final RdmaService service;
    private final RpcServer server;
    private final Thresholds offered;
    private final Thresholds agreed;
    private final EventQueue events;
    /** These wait in their receive buffers. On the heap, those of all connections would take 256 MiB. */
    private final ArrayDeque<Slot> received = new ArrayDeque<>(2);

    private final ArrayDeque<Arrival> awaitingBuffer = new ArrayDeque<>(2);
    private final ArrayDeque<Work> unposted = new ArrayDeque<>(2);
    private final ArrayDeque<Work> posted = new ArrayDeque<>(2);
    /** What a poll has found to do. It may wait for a lock, which a completion handler must not. */
    private final ArrayDeque<Runnable> polled = new ArrayDeque<>(2);

    private @Nullable Verbs verbs;
    private boolean mayRead;
    private boolean isProbing;
    private boolean hasReceived;
    private int unanswered;

    private int sendsInFlight;
    private int nextSendSlot;

    RdmaPeer(RdmaService service, RpcServer server, PeerInfo info, Thresholds offered, EventQueue events) {
        super(info.address());
        this.service = service;
        this.server = server;
        this.offered = offered;
        this.agreed = offered.agreedWith(Thresholds.decode(info.privateData()));
        this.events = events;
    }

    CompletionQueue accept(Device device, ProtectionDomain domain, ConnectRequest request) throws RdmaException {
        Verbs made = new Verbs(device, domain, events, CREDITS, SEND_DEPTH, (long) SEND_SLOTS * Thresholds.INLINE);
        verbs = made;
        made.queuePair.setAttachment(this);
        request.startAccept(
                made.queuePair,
                ConnectParameters.defaults()
                        .withPrivateData(offered.encode())
                        .withReadDepths(1, Verbs.readDepth(device))
                        .withTimeout(Timeouts.SILENCE_LIMIT));
        return made.completions;
    }

    @Override
    public String transport() {
        return "rdma";
    }

    @Override
    protected void onDropped() {
        service.submit(this, () -> {});
    }

    @Override
    protected void probe() {
        service.submit(this, () -> {
            if (verbs != null
                    && hasReceived
                    && !isProbing
                    && posted.isEmpty()
                    && KeepAliveProbe.isNeededOn(verbs.queuePair.device())) {
                isProbing = true;
                KeepAliveProbe.stage(verbs.queuePair.sendQueue(), PROBE, verbs.region);
            }
        });
    }

    void onConnected(PeerInfo info) {
        mayRead = info.outboundReads() > 0;
        poll();
    }

    void poll() {
        CompletionQueue completions = requireNonNull(verbs).completions;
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
        } else if (id != Verbs.UNNUMBERED) {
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
        ByteBuffer fixed = requireNonNull(verbs).received(slot.id, slot.length).asByteBuffer();
        if (slot.length < Header.MIN_BYTES
                || (fixed.getInt(4) == Header.VERSION && fixed.getInt(12) == Header.RDMA_ERROR)) {
            server.counters.increment("malformed");
            take(slot);
        } else if (++unanswered > CREDITS) {
            server.expel(this, "it has sent more than the " + CREDITS + " calls that it has credits for");
        } else {
            received.add(slot);
        }
    }

    private byte[] take(Slot slot) {
        return requireNonNull(verbs).takeReceived(slot.id, slot.length);
    }

    /** Starts a call that has its turn. */
    private void begin(byte[] message) {
        ByteBuffer fixed = ByteBuffer.wrap(message);
        if (fixed.getInt(4) != Header.VERSION) {
            refuse(fixed.getInt(0), fixed.getInt(4), "its RPC-over-RDMA version is not 1");
            return;
        }
        Arrival arrival;
        try {
            XdrReader in = new XdrReader(message);
            Header header = Header.decode(in);
            Header.require(mayRead || header.reads().isEmpty(), "it has a Read chunk, but its host serves no Reads");
            arrival = new Arrival(header, in.rest(), new Reassembly(header, in.rest()));
        } catch (XdrException e) {
            refuse(fixed.getInt(0), Header.VERSION, e.getMessage());
            return;
        }
        if (arrival.reassembly.reads.isEmpty()) {
            run(arrival.header, Message.onHeap(arrival.inline));
        } else {
            awaitingBuffer.add(arrival);
        }
    }

    /** Answers a call with an error, and ends its turn. */
    private void refuse(int xid, int version, @Nullable String why) {
        server.turns.end(this);
        server.counters.increment("malformed");
        Log.info("refused a call from " + this + ": " + why);
        unposted.add(new Push(List.of(), null, null, out -> {
            out.putInt(xid).putInt(version).putInt(CREDITS).putInt(Header.RDMA_ERROR);
            if (version == Header.VERSION) {
                out.putInt(Header.ERR_CHUNK);
            } else {
                out.putInt(Header.ERR_VERS).putInt(Header.VERSION).putInt(Header.VERSION);
            }
        }));
    }

    /** Starts and posts whatever has room by now. */
    void advance() {
        while (!received.isEmpty() && server.turns.tryBegin(this)) {
            begin(take(received.removeFirst()));
        }
        if (!awaitingBuffer.isEmpty()) {
            service.askForCallBuffer(this);
        }
        SendQueue sends = requireNonNull(verbs).queuePair.sendQueue();
        while (!unposted.isEmpty() && hasRoomFor(unposted.getFirst(), sends)) {
            posted.add(unposted.removeFirst());
            beginWaiting();
            switch (posted.getLast()) {
                case Pull pull -> post(pull, sends);
                case Push push -> post(push, sends);
            }
        }
        sends.flush();
    }

    void onCallBuffer(Region buffer) {
        Arrival arrival = awaitingBuffer.removeFirst();
        arrival.reassembly.prepare(buffer.segment());
        unposted.add(new Pull(
                arrival.reassembly.reads,
                Message.in(server.callBuffers, buffer, arrival.reassembly.length(), List.of()),
                arrival.header));
    }

    private void run(Header header, Message call) {
        if (call.length() < Integer.BYTES || new XdrReader(call.bytes()).getInt() != header.xid()) {
            call.release();
            refuse(header.xid(), Header.VERSION, "its two transaction IDs differ");
            return;
        }
        // A reply that needs the Reply chunk is written from its buffer.
        server.submit(
                this,
                call,
                agreed.sendSize() - header.size(),
                reply -> service.submit(this, () -> onReply(header, reply)));
    }

    private void onReply(Header call, @Nullable Message reply) {
        if (reply == null) {
            server.turns.end(this);
            unanswered--;
        } else if (isDropped()) {
            reply.release();
        } else {
            try {
                Placement placement = new Placement(call, reply, CREDITS, agreed.sendSize());
                RemoteRegion spent = agreed.invalidation() ? call.firstSegment().orElse(null) : null;
                unposted.add(new Push(placement.writes, reply, spent, placement::encode));
            } catch (XdrException e) {
                reply.release();
                refuse(call.xid(), Header.VERSION, e.getMessage());
            }
        }
    }

    private boolean hasRoomFor(Work work, SendQueue sends) {
        return sends.available() > work.transfers().size() && (work instanceof Pull || sendsInFlight < SEND_SLOTS);
    }

    private static void post(Pull pull, SendQueue sends) {
        Region buffer = requireNonNull(pull.message.buffer());
        for (Iterator<Chunk.Transfer> reads = pull.transfers.iterator(); reads.hasNext(); ) {
            Chunk.Transfer read = reads.next();
            StagedSend staged = sends.read(
                    Verbs.UNNUMBERED, buffer, read.local(), read.remote().length(), read.remote(), 0);
            if (reads.hasNext()) {
                staged.unsignalled();
            }
        }
    }

    private void post(Push push, SendQueue sends) {
        for (Chunk.Transfer write : push.transfers) {
            Region buffer = requireNonNull(requireNonNull(push.message).buffer());
            sends.write(Verbs.UNNUMBERED, buffer, write.local(), write.remote().length(), write.remote(), 0)
                    .unsignalled();
        }
        Region slots = requireNonNull(verbs).region;
        long at = verbs.spareAt + (long) nextSendSlot * Thresholds.INLINE;
        XdrWriter out = new XdrWriter(slots.segment().asSlice(at, Thresholds.INLINE));
        push.content.accept(out);
        StagedSend send = sends.send(Verbs.UNNUMBERED, slots, at, out.position());
        if (push.invalidates != null) {
            send.invalidating(push.invalidates);
            server.counters.increment("invalidations");
        }
        nextSendSlot = (nextSendSlot + 1) % SEND_SLOTS;
        sendsInFlight++;
        unanswered--;
    }

    private void onDone(Work work) {
        switch (work) {
            case Pull pull -> run(pull.header, pull.message);
            case Push push -> {
                sendsInFlight--;
                if (push.message != null) {
                    push.message.release();
                    server.turns.end(this);
                }
            }
        }
    }

    /** Frees everything, and returns the completion queue that it had, or null if it was closed before. */
    @Nullable
    CompletionQueue close() {
        Verbs closing = verbs;
        if (closing == null) {
            return null;
        }
        verbs = null;
        drop();
        if (unanswered > 0 || !posted.isEmpty()) {
            QueuePairs.abort(closing.queuePair);
        }
        closing.close();
        Stream.concat(unposted.stream(), posted.stream())
                .map(Work::message)
                .filter(Objects::nonNull)
                .forEach(Message::release);
        return closing.completions;
    }

    private record Slot(long id, long length) {}

    private record Arrival(Header header, MemorySegment inline, Reassembly reassembly) {}

    /** Requests that are posted together. Only the last is signalled. */
    private sealed interface Work {
        List<Chunk.Transfer> transfers();

        @Nullable
        Message message();
    }

    private record Pull(List<Chunk.Transfer> transfers, Message message, Header header) implements Work {}

    private record Push(
            List<Chunk.Transfer> transfers,
            @Nullable Message message,
            @Nullable RemoteRegion invalidates,
            Consumer<XdrWriter> content)
            implements Work {}
}
