package dev.verbena.nfs.tcp;

import dev.verbena.Region;
import dev.verbena.common.Log;
import dev.verbena.common.TcpListener;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcMessage;
import dev.verbena.nfs.rpc.RpcServer;
import dev.verbena.nfs.rpc.RpcServerTransport;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The server's end of a TCP connection. The {@link TcpRpcListener}'s thread reads its calls, and the thread that has run a call
 * writes the reply, as far as the socket takes it.
 */
final class TcpServerTransport extends RpcServerTransport {
    private static final int CALLS_PER_ITERATION = 32;

    private final RpcServer server;
    private final SocketChannel socket;
    private final SelectionKey key;
    private final Consumer<TcpServerTransport> waker;
    private final RecordMarking records;
    private final ReplyQueue replies;

    /** Whether reading has stopped until a call ends. */
    private final AtomicBoolean awaitsQuota = new AtomicBoolean();

    // These are of the call that is being read.
    private boolean hasQuota;
    private @Nullable Region buffer;
    private @Nullable ByteBuffer arriving;

    /** @param waker has the listener's thread call {@link #serve} soon. Nothing is read until then */
    TcpServerTransport(RpcServer server, SocketChannel socket, Selector selector, Consumer<TcpServerTransport> waker)
            throws IOException {
        super((InetSocketAddress) socket.getRemoteAddress(), server.clock);
        this.server = server;
        this.socket = socket;
        this.waker = waker;
        records = new RecordMarking(socket);
        replies = new ReplyQueue(socket, this::drop);
        key = socket.configureBlocking(false).register(selector, 0, this);
    }

    @Override
    public String transport() {
        return "tcp";
    }

    @Override
    protected void wakeUp() {
        waker.accept(this);
    }

    /** Does what the socket allows by now. A failure closes only this connection. */
    void serve() {
        try {
            if (!isDropped()) {
                if ((key.interestOpsAnd(~SelectionKey.OP_WRITE) & SelectionKey.OP_WRITE) != 0) {
                    flush();
                }
                var _ = read() ? key.interestOpsOr(SelectionKey.OP_READ) : key.interestOpsAnd(~SelectionKey.OP_READ);
            }
        } catch (ProtocolException e) {
            server.counters.increment("malformed");
            server.expel(this, String.valueOf(e.getMessage()));
        } catch (IOException peerIsGone) {
            drop();
        } catch (RuntimeException e) {
            Log.warn("serving " + this + " failed", e);
            drop();
        }
        if (isDropped()) {
            close();
        }
    }

    /** Returns false if reading must wait for a wake-up. */
    private boolean read() throws IOException {
        for (int calls = 0; records.begin(); calls++) {
            if (calls == CALLS_PER_ITERATION) {
                wakeUp();
                return true;
            }
            ByteBuffer call = arriving != null ? arriving : makeRoom();
            if (call == null) {
                return false;
            }
            if (!records.finish(call)) {
                break;
            }
            submit(call);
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
        } else if (hasQuota && (buffer = server.pollCallBuffer(this)) != null) {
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
        replies.add(reply.bytes.asByteBuffer(), () -> {
            endWaiting();
            reply.release();
            releaseQuota();
        });
        flush();
    }

    private void flush() {
        try {
            if (!replies.flush()) {
                key.interestOpsOr(SelectionKey.OP_WRITE);
                key.selector().wakeup();
            }
        } catch (CancelledKeyException closedMeanwhile) {
            replies.flush();
        }
    }

    private void releaseQuota() {
        server.quota.end(this);
        if (awaitsQuota.getAndSet(false)) {
            wakeUp();
        }
    }

    /** Runs on the listener's thread. */
    void close() {
        if (socket.isOpen()) {
            drop();
            TcpListener.closeQuietly(socket);
            // This fails, and so releases the replies that waited for room.
            replies.flush();
            if (buffer != null) {
                server.callBuffers.give(buffer);
            }
            server.onClosed(this);
        }
    }
}
