package dev.verbena.nfs.tcp;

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
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * The client's end of a TCP connection.
 *
 * <p>The thread in {@link #run} writes calls and completes them. A second thread reads replies into a queue, and a third enforces
 * the timeout.
 */
public final class TcpClientTransport implements RpcClientTransport {
    private static final Duration TICK = Duration.ofMillis(100);

    private final SocketChannel socket;
    private final RecordMarking records;
    private final Semaphore wakeUps = new Semaphore(0);

    /** Replies are completed by the writing thread, so that none frees a buffer which is still being sent. */
    private final BlockingQueue<MemorySegment> replies = new ArrayBlockingQueue<>(PendingRequests.IN_FLIGHT);

    /** Platform threads, because the first virtual one that waits for a socket needs descriptors, and dies without them. */
    private final ExecutorService helpers = Executors.newThreadPerTaskExecutor(
            Thread.ofPlatform().name("verbena-rpc-tcp").daemon().factory());

    private volatile @Nullable IOException failure;

    /** The calls that it serves, once it runs. */
    private @Nullable PendingRequests served;

    /**
     * Takes a connected socket over. Unless it is closed with every call answered, it ends in a reset. Otherwise the
     * system would go on sending calls that were given up, and would keep the port from the next connection.
     */
    TcpClientTransport(SocketChannel socket) throws IOException {
        this.socket = socket.setOption(StandardSocketOptions.SO_LINGER, 0);
        records = new RecordMarking(socket);
    }

    @Override
    public void run(PendingRequests requests) throws IOException {
        served = requests;
        helpers.execute(this::readReplies);
        helpers.execute(() -> watch(requests));
        try {
            while (true) {
                IOException ended = failure;
                for (MemorySegment reply; (reply = replies.poll()) != null; ) {
                    complete(reply, requests);
                }
                if (ended != null) {
                    throw ended;
                }
                RpcRequest request = requests.next(PendingRequests.IN_FLIGHT);
                if (request == null) {
                    wakeUps.acquire();
                    wakeUps.drainPermits();
                } else {
                    write(request);
                }
            }
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
    }

    private static void complete(MemorySegment reply, PendingRequests requests) {
        OptionalInt xid = RpcReply.xidOf(reply);
        RpcRequest request = xid.isPresent() ? requests.answered(xid.getAsInt()) : null;
        if (request != null) {
            request.reply.complete(new RpcReply(new XdrReader(reply), -1));
        }
    }

    private void write(RpcRequest request) {
        RpcRequest.Bulk data = request.source();
        MemorySegment head = request.head.written();
        MemorySegment bulk = data == null ? MemorySegment.NULL : data.bytes();
        ByteBuffer padding = ByteBuffer.allocate((int) -bulk.byteSize() & 3);
        long length = head.byteSize() + bulk.byteSize() + padding.capacity();
        ByteBuffer[] parts = {RecordMarking.markFor(length), head.asByteBuffer(), bulk.asByteBuffer(), padding};
        try {
            for (long left = Integer.BYTES + length; left > 0; ) {
                left -= socket.write(parts);
            }
        } catch (IOException e) {
            fail(e);
        }
    }

    private void readReplies() {
        try {
            for (ByteBuffer reply = null; !records.hasEnded(); ) {
                reply = reply == null && records.begin() ? ByteBuffer.allocate(records.room()) : reply;
                if (reply != null && records.finish(reply)) {
                    replies.put(MemorySegment.ofBuffer(reply.flip()));
                    reply = null;
                    wakeUps.release();
                }
            }
            fail(new EOFException("the server closed the connection"));
        } catch (IOException e) {
            fail(e);
        } catch (OutOfMemoryError e) {
            fail(Failures.withMessage("this process has no memory for a reply: " + e.getMessage(), e));
        } catch (InterruptedException closing) {
            // The normal way for this thread to stop.
        }
    }

    /** A blocking write has no deadline of its own. */
    private void watch(PendingRequests requests) {
        try {
            while (true) {
                Thread.sleep(TICK);
                requests.requireAnswers();
            }
        } catch (IOException e) {
            fail(e);
        } catch (InterruptedException closing) {
            // The normal way for this thread to stop.
        }
    }

    private synchronized void fail(IOException cause) {
        if (failure == null) {
            failure = cause;
        }
        TcpListener.closeQuietly(socket);
        wakeUps.release();
    }

    @Override
    public void wakeUp() {
        wakeUps.release();
    }

    @Override
    public void close() {
        try {
            if (served == null || !served.hasUnanswered()) {
                socket.setOption(StandardSocketOptions.SO_LINGER, -1);
            }
        } catch (IOException failedAlready) {
            // It has been reset.
        }
        TcpListener.closeQuietly(socket);
        helpers.shutdownNow();
        Threads.awaitEnd(helpers);
    }
}
