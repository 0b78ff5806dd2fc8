package dev.verbena.nfs.tcp;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Failures;
import dev.verbena.common.TcpListener;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.PendingRequests;
import dev.verbena.nfs.rpc.RpcClientTransport;
import dev.verbena.nfs.rpc.RpcReply;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** The client's end of a TCP connection. The thread in {@link #run} does all its work. */
final class TcpClientTransport implements RpcClientTransport {
    private final SocketChannel socket;
    private final PendingRequests requests;
    private final RecordMarking records;
    private final Selector selector;

    /** They wait while a call is half written, so that none frees a buffer which is still being sent. */
    private final ArrayDeque<MemorySegment> replies = new ArrayDeque<>();

    private @Nullable ByteBuffer arriving;
    private ByteBuffer[] leaving = {};
    private long unwrittenBytes;

    /**
     * Takes a connected socket over. Unless it is closed with every call answered, it ends in a reset. Otherwise the
     * system would go on sending calls that were given up, and would keep the port from the next connection.
     */
    TcpClientTransport(SocketChannel socket, PendingRequests requests) throws IOException {
        this.socket = socket.setOption(StandardSocketOptions.SO_LINGER, 0);
        this.requests = requests;
        records = new RecordMarking(socket);
        try {
            selector = Selector.open();
        } catch (IOException e) {
            throw new RdmaException(
                    Reason.OUT_OF_RESOURCES, "this process cannot open a selector: " + e.getMessage(), e);
        }
    }

    @Override
    public void run() throws IOException {
        SelectionKey key = socket.configureBlocking(false).register(selector, 0);
        while (!Thread.currentThread().isInterrupted()) {
            write();
            requests.requireAnswers();
            key.interestOps((unwrittenBytes > 0 ? SelectionKey.OP_WRITE : 0)
                    | (replies.size() < PendingRequests.IN_FLIGHT ? SelectionKey.OP_READ : 0));
            selector.select(_ -> {}, TICK.toMillis());
            read();
        }
        throw Threads.interrupted();
    }

    /** Writes calls until there are none, or the socket is full. */
    private void write() throws IOException {
        do {
            if (unwrittenBytes == 0) {
                completeCalls();
                RpcRequest request = requests.next(PendingRequests.IN_FLIGHT);
                if (request == null) {
                    return;
                }
                frame(request);
            }
            unwrittenBytes -= socket.write(leaving);
        } while (unwrittenBytes == 0);
    }

    private void frame(RpcRequest request) {
        RpcRequest.Bulk data = request.source;
        MemorySegment head = request.head.written();
        MemorySegment bulk = data == null ? MemorySegment.NULL : data.bytes();
        ByteBuffer padding = ByteBuffer.allocate((int) -bulk.byteSize() & 3);
        long length = head.byteSize() + bulk.byteSize() + padding.capacity();
        leaving = new ByteBuffer[] {RecordMarking.markFor(length), head.asByteBuffer(), bulk.asByteBuffer(), padding};
        unwrittenBytes = Integer.BYTES + length;
    }

    private void read() throws IOException {
        try {
            while (replies.size() < PendingRequests.IN_FLIGHT && records.begin()) {
                arriving = arriving != null ? arriving : ByteBuffer.allocate(records.room());
                if (!records.finish(arriving)) {
                    break;
                }
                replies.add(MemorySegment.ofBuffer(arriving.flip()));
                arriving = null;
            }
        } catch (OutOfMemoryError e) {
            throw Failures.withMessage("this process has no memory for a reply: " + e.getMessage(), e);
        }
        if (records.hasEnded()) {
            throw new EOFException("the server closed the connection");
        }
    }

    private void completeCalls() {
        for (MemorySegment reply; (reply = replies.poll()) != null; ) {
            OptionalInt xid = RpcReply.xidOf(reply);
            RpcRequest request = xid.isPresent() ? requests.answered(xid.getAsInt()) : null;
            if (request != null) {
                request.reply.complete(new RpcReply(new XdrReader(reply), -1));
            }
        }
    }

    @Override
    public void wakeUp() {
        selector.wakeup();
    }

    @Override
    public void close() {
        completeCalls();
        try {
            if (!requests.hasUnanswered()) {
                socket.setOption(StandardSocketOptions.SO_LINGER, -1);
            }
        } catch (IOException failedAlready) {
            // It has been reset.
        }
        TcpListener.closeQuietly(selector);
        TcpListener.closeQuietly(socket);
    }
}
