package dev.verbena.nfs.tcp;

import dev.verbena.Region;
import dev.verbena.common.TcpLink;
import dev.verbena.common.TcpLoop;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcMessage;
import dev.verbena.nfs.rpc.RpcServer;
import dev.verbena.nfs.rpc.RpcServerTransport;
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

/**
 * The server's end of a TCP connection. The {@link TcpRpcListener}'s thread reads its calls, and the worker that has run a call
 * writes the reply.
 */
final class TcpServerTransport extends RpcServerTransport implements TcpLink.Reader {
    private final TcpRpcListener listener;
    private final RpcServer server;
    private final RecordMarking records;
    private final TcpLink link;

    /** Whether reading has stopped until a call ends. */
    private final AtomicBoolean awaitsQuota = new AtomicBoolean();

    // These are of the call that is being read.
    private boolean hasQuota;
    private @Nullable Region buffer;
    private @Nullable ByteBuffer arriving;

    TcpServerTransport(TcpRpcListener listener, RpcServer server, TcpLoop loop, SocketChannel socket)
            throws IOException {
        super((InetSocketAddress) socket.getRemoteAddress());
        this.listener = listener;
        this.server = server;
        records = new RecordMarking(socket);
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

    /** The connection's quota bounds the loop. */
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
        if (records.hasEnded() && (arriving != null || unlessACallMustEnd(() -> server.quota.isIdle(this)))) {
            drop();
        }
        return !records.hasEnded();
    }

    private boolean unlessACallMustEnd(BooleanSupplier attempt) {
        awaitsQuota.set(true);
        boolean succeeded = attempt.getAsBoolean();
        if (succeeded) {
            awaitsQuota.set(false);
        }
        return succeeded;
    }

    /** Returns where the next call goes, or null if it has to wait. */
    private @Nullable ByteBuffer makeRoom() {
        hasQuota = hasQuota || unlessACallMustEnd(() -> server.quota.tryBegin(this));
        if (hasQuota && records.room() <= Rpc.SMALL_MESSAGE) {
            arriving = ByteBuffer.allocate(records.room());
        } else if (hasQuota && (buffer != null || (buffer = listener.takeCallBuffer(this)) != null)) {
            arriving = buffer.segment().asByteBuffer();
        }
        if (arriving != null) {
            beginWaiting();
        }
        return arriving;
    }

    private void submit(ByteBuffer bytes) {
        RpcMessage call = buffer == null
                ? RpcMessage.onHeap(MemorySegment.ofBuffer(bytes.clear()))
                : RpcMessage.in(server.callBuffers, buffer, bytes.position(), List.of());
        hasQuota = false;
        buffer = null;
        arriving = null;
        endWaiting();
        server.submit(this, call, 0, this::send);
    }

    private void send(@Nullable RpcMessage reply) {
        if (reply == null) {
            releaseQuota();
            return;
        }
        beginWaiting();
        link.send(
                () -> {
                    endWaiting();
                    reply.release();
                    releaseQuota();
                },
                RecordMarking.markFor(reply.length()),
                reply.bytes().asByteBuffer());
    }

    private void releaseQuota() {
        server.quota.end(this);
        if (awaitsQuota.getAndSet(false)) {
            resume();
        }
    }

    @Override
    public void onClosed() {
        drop();
        listener.forget(this);
        if (buffer != null) {
            server.callBuffers.give(buffer);
        }
        server.onClosed(this);
    }
}
