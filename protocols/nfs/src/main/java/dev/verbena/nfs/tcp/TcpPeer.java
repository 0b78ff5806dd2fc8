package dev.verbena.nfs.tcp;

import dev.verbena.Region;
import dev.verbena.common.TcpLink;
import dev.verbena.common.TcpLoop;
import dev.verbena.nfs.rpc.Message;
import dev.verbena.nfs.rpc.Peer;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A client's TCP connection. The service's thread reads its calls, and the worker that has run one writes its reply. */
final class TcpPeer extends Peer implements TcpLink.Reader {
    private final TcpService service;
    private final RpcServer server;
    private final Records records;
    private final TcpLink link;

    /** Whether reading has stopped until a call ends. */
    private final AtomicBoolean awaitsTurn = new AtomicBoolean();

    // These are of the call that is being read.
    private boolean hasTurn;
    private @Nullable Region buffer;
    private @Nullable ByteBuffer arriving;

    TcpPeer(TcpService service, RpcServer server, TcpLoop loop, SocketChannel socket) throws IOException {
        super((InetSocketAddress) socket.getRemoteAddress());
        this.service = service;
        this.server = server;
        records = new Records(socket);
        link = loop.add(socket, this);
    }

    @Override
    public String transport() {
        return "tcp";
    }

    @Override
    protected void onDropped() {
        link.close();
    }

    void resume() {
        link.resumeReading();
    }

    void onCallBuffer(Region given) {
        buffer = given;
        resume();
    }

    /** Its turns bound the loop. */
    @Override
    public boolean onReadable() throws IOException {
        try {
            while (records.begin()) {
                ByteBuffer call = arriving != null ? arriving : makeRoom();
                if (call == null) {
                    return false;
                }
                if (!records.finish(call)) {
                    break;
                }
                submit(call);
            }
        } catch (ProtocolException e) {
            server.counters.increment("malformed");
            server.expel(this, String.valueOf(e.getMessage()));
            return false;
        }
        // A client that has only shut its output down still gets its replies.
        if (records.hasEnded() && (arriving != null || unlessACallMustEnd(() -> server.turns.isIdle(this)))) {
            drop();
        }
        return !records.hasEnded();
    }

    private boolean unlessACallMustEnd(BooleanSupplier attempt) {
        awaitsTurn.set(true);
        boolean succeeded = attempt.getAsBoolean();
        if (succeeded) {
            awaitsTurn.set(false);
        }
        return succeeded;
    }

    /** Returns where the next call goes, or null if it has to wait. */
    private @Nullable ByteBuffer makeRoom() {
        hasTurn = hasTurn || unlessACallMustEnd(() -> server.turns.tryBegin(this));
        if (hasTurn && records.room() <= Rpc.SMALL_MESSAGE) {
            arriving = ByteBuffer.allocate(records.room());
        } else if (hasTurn && (buffer != null || (buffer = service.takeCallBuffer(this)) != null)) {
            arriving = buffer.segment().asByteBuffer();
        }
        if (arriving != null) {
            beginWaiting();
        }
        return arriving;
    }

    private void submit(ByteBuffer bytes) {
        Message call = buffer == null
                ? Message.onHeap(MemorySegment.ofBuffer(bytes.clear()))
                : Message.in(server.callBuffers, buffer, bytes.position(), List.of());
        hasTurn = false;
        buffer = null;
        arriving = null;
        endWaiting();
        server.submit(this, call, 0, this::send);
    }

    private void send(@Nullable Message reply) {
        if (reply == null) {
            endTurn();
            return;
        }
        beginWaiting();
        link.send(
                () -> {
                    endWaiting();
                    reply.release();
                    endTurn();
                },
                Records.markFor(reply.length()),
                reply.bytes().asByteBuffer());
    }

    private void endTurn() {
        server.turns.end(this);
        if (awaitsTurn.getAndSet(false)) {
            resume();
        }
    }

    @Override
    public void onClosed() {
        drop();
        service.forget(this);
        if (buffer != null) {
            server.callBuffers.give(buffer);
        }
        server.onClosed(this);
    }
}
