package dev.verbena.nfs.tcp;

import dev.verbena.common.Failures;
import dev.verbena.common.TcpListener;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.Line;
import dev.verbena.nfs.rpc.Reply;
import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.rpc.Requests;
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

/** A client's TCP connection. The thread that runs it writes, and a second one reads. */
public final class TcpLine implements Line {
    private static final Duration TICK = Duration.ofMillis(100);

    private final SocketChannel socket;
    private final Records records;
    private final Semaphore news = new Semaphore(0);

    /** Replies are completed by the writing thread, so that none frees a buffer which is still being sent. */
    private final BlockingQueue<MemorySegment> replies = new ArrayBlockingQueue<>(Requests.IN_FLIGHT);

    /** Platform threads, because the first virtual one that waits for a socket needs descriptors, and dies without them. */
    private final ExecutorService helpers = Executors.newThreadPerTaskExecutor(
            Thread.ofPlatform().name("verbena-rpc-tcp").daemon().factory());

    private volatile @Nullable IOException failure;

    /** The calls that it serves, once it runs. */
    private @Nullable Requests served;

    /**
     * Takes a connected socket over. Unless it is closed with every call answered, it ends in a reset. Otherwise the
     * system would go on sending calls that were given up, and would keep the port from the next connection.
     */
    TcpLine(SocketChannel socket) throws IOException {
        this.socket = socket.setOption(StandardSocketOptions.SO_LINGER, 0);
        records = new Records(socket);
    }

    @Override
    public void run(Requests requests) throws IOException {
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
                Request request = requests.next(Requests.IN_FLIGHT);
                if (request == null) {
                    news.acquire();
                    news.drainPermits();
                } else {
                    write(request);
                }
            }
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
    }

    private static void complete(MemorySegment reply, Requests requests) {
        OptionalInt xid = Reply.xidOf(reply);
        Request request = xid.isPresent() ? requests.answered(xid.getAsInt()) : null;
        if (request != null) {
            request.reply.complete(new Reply(new XdrReader(reply), -1));
        }
    }

    private void write(Request request) {
        Request.Bulk data = request.source();
        MemorySegment head = request.head.written();
        MemorySegment bulk = data == null ? MemorySegment.NULL : data.bytes();
        ByteBuffer padding = ByteBuffer.allocate((int) -bulk.byteSize() & 3);
        long length = head.byteSize() + bulk.byteSize() + padding.capacity();
        ByteBuffer[] parts = {Records.markFor(length), head.asByteBuffer(), bulk.asByteBuffer(), padding};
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
                    news.release();
                }
            }
            fail(new EOFException("the server closed the connection"));
        } catch (IOException e) {
            fail(e);
        } catch (OutOfMemoryError e) {
            fail(Failures.withMessage("this process has no memory for a reply: " + e.getMessage(), e));
        } catch (InterruptedException closing) {
            // This is how it ends.
        }
    }

    /** A blocking write has no deadline of its own. */
    private void watch(Requests requests) {
        try {
            while (true) {
                Thread.sleep(TICK);
                requests.requireAnswers();
            }
        } catch (IOException e) {
            fail(e);
        } catch (InterruptedException closing) {
            // This is how it ends.
        }
    }

    private synchronized void fail(IOException cause) {
        if (failure == null) {
            failure = cause;
        }
        TcpListener.closeQuietly(socket);
        news.release();
    }

    @Override
    public void wakeUp() {
        news.release();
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
