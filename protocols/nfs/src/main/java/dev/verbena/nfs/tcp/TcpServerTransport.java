package dev.verbena.nfs.tcp;

import dev.verbena.PooledBuffer;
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
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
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
    private static final int NON_BLOCKING_READ_LIMIT = 64 * 1024;

    private final RpcServer server;
    private final SocketChannel socket;
    private final SelectionKey key;
    private final Consumer<TcpServerTransport> waker;
    private final RecordMarking records;

    /** The replies that the socket has yet to take, which the quota bounds. */
    private final Queue<Reply> unsent = new ConcurrentLinkedQueue<>();

    /** A thread that finds another writing leaves its reply to that one. */
    private final AtomicBoolean isWriting = new AtomicBoolean();

    /** Whether reading has stopped until a call ends. */
    private final AtomicBoolean awaitsQuota = new AtomicBoolean();

    // These are of the call that is being read.
    private boolean hasQuota;
    private @Nullable PooledBuffer buffer;
    private @Nullable ByteBuffer arriving;

    /** @param waker has the listener's thread call {@link #serve} soon. Nothing is read until then */
    TcpServerTransport(RpcServer server, SocketChannel socket, Selector selector, Consumer<TcpServerTransport> waker)
            throws IOException {
        super("tcp", NON_BLOCKING_READ_LIMIT, (InetSocketAddress) socket.getRemoteAddress(), server.clock);
        this.server = server;
        this.socket = socket;
        this.waker = waker;
        records = new RecordMarking(socket);
        key = socket.configureBlocking(false).register(selector, 0, this);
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
            Log.failure(identity, e);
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
                : RpcMessage.in(buffer, bytes.position(), List.of());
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
        unsent.add(new Reply(RecordMarking.markFor(reply.length()), reply.bytes.asByteBuffer(), reply));
        flush();
    }

    private void flush() {
        try {
            if (!writeReplies()) {
                key.interestOpsOr(SelectionKey.OP_WRITE);
                key.selector().wakeup();
            }
        } catch (CancelledKeyException closedMeanwhile) {
            writeReplies();
        }
    }

    /** Returns false if the socket is full. The caller must then see to another attempt. */
    private boolean writeReplies() {
        boolean hasRoom = true;
        while (hasRoom && !unsent.isEmpty() && isWriting.compareAndSet(false, true)) {
            try {
                hasRoom = write();
            } finally {
                isWriting.set(false);
            }
        }
        return hasRoom;
    }

    private boolean write() {
        List<ByteBuffer> parts = new ArrayList<>();
        for (Reply reply : unsent) {
            parts.add(reply.mark);
            parts.add(reply.bytes);
        }
        try {
            socket.write(parts.toArray(ByteBuffer[]::new));
        } catch (IOException peerIsGone) {
            parts.forEach(part -> part.position(part.limit()));
            drop();
        }
        while (!unsent.isEmpty() && !unsent.element().bytes.hasRemaining()) {
            endWaiting();
            unsent.remove().message.release();
            releaseQuota();
        }
        return parts.isEmpty() || !parts.getLast().hasRemaining();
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
            writeReplies();
            if (buffer != null) {
                buffer.close();
            }
            server.onClosed(this);
        }
    }

    private record Reply(ByteBuffer mark, ByteBuffer bytes, RpcMessage message) {}
}
