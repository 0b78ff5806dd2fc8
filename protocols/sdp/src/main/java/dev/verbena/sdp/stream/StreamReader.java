package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Feature;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Reads from a {@link SdpStream}: by copying from its receive buffers (Bcopy) or, into a large direct buffer, by RDMA Read from the
 * writer's (Read Zcopy).
 *
 * <p>Thread-safe. {@code readLock} admits one read at a time, and is taken before the connection's lock.
 */
final class StreamReader {
    /** Below this, registering costs more than copying. */
    private static final int ZCOPY_THRESHOLD = 32 * 1024;

    private final SdpConnection connection;
    private final ReentrantLock readLock = new ReentrantLock();

    /** Whether the last read found nothing. */
    private boolean wasEmpty;

    StreamReader(SdpConnection connection) {
        this.connection = connection;
    }

    static boolean isReadable(SdpProtocol protocol) {
        ReceiveBuffer receiveBuffer = protocol.receiveBuffer;
        return receiveBuffer.available() > 0
                || receiveBuffer.srcAvail != null
                || receiveBuffer.hasReceivedDisConn
                || protocol.discards;
    }

    int read(ByteBuffer into, WaitMode wait) throws IOException {
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("Read-only buffer");
        }
        if (!readLock.tryLock() && !acquireReadLock(wait)) {
            return timedOut(wait);
        }
        connection.monitor.enter();
        try {
            SdpProtocol protocol = connection.protocol();
            int count = 0;
            while (count == 0 && into.hasRemaining()) {
                wasEmpty = !isReadable(protocol) && !awaitData(protocol, wait);
                if (wasEmpty) {
                    return timedOut(wait);
                }
                count = take(protocol, into, wait);
            }
            return count;
        } finally {
            connection.monitor.exit();
            readLock.unlock();
        }
    }

    /**
     * A program that selects reads until it finds nothing, and its selector drives the worker next. So only a second empty read in a row is
     * worth the system call.
     */
    private boolean awaitData(SdpProtocol protocol, WaitMode wait) throws IOException {
        if (wait.blocks() || wasEmpty || connection.watchers.isEmpty()) {
            return connection.await(() -> isReadable(protocol), wait);
        }
        connection.drain();
        return isReadable(protocol) || !connection.isQpAlive();
    }

    /** A close needs no wake-up here: it ends the read that holds the lock. */
    private boolean acquireReadLock(WaitMode wait) throws IOException {
        SocketClock clock = connection.stack.clock;
        return wait.until(
                clock,
                () -> readLock.isHeldByCurrentThread() || readLock.tryLock(),
                (_, deadline) -> readLock.tryLock(deadline - clock.device.nanoTime(), TimeUnit.NANOSECONDS));
    }

    private static int timedOut(WaitMode wait) throws SocketTimeoutException {
        if (wait.blocks()) {
            throw new SocketTimeoutException("Read timed out");
        }
        return 0;
    }

    private int take(SdpProtocol protocol, ByteBuffer into, WaitMode wait) throws IOException {
        ReceiveBuffer receiveBuffer = protocol.receiveBuffer;
        boolean mayFetch =
                wait.blocks() && into.isDirect() && into.remaining() >= ZCOPY_THRESHOLD && hasProtectedSinks();
        int count = receiveBuffer.take(into);
        if (receiveBuffer.srcAvail != null && connection.isQpAlive()) {
            int fetched = !mayFetch ? -1 : into.remaining() > 0 ? readZeroCopy(protocol, into, wait) : 0;
            if (fetched < 0) {
                protocol.declineSrcAvail();
            }
            count += Math.max(0, fetched);
        }
        connection.advance();
        if (count == 0 && (receiveBuffer.hasReceivedDisConn || protocol.discards)) {
            return -1;
        }
        if (count == 0 && !connection.isQpAlive()) {
            throw connection.broken("Connection reset");
        }
        return count;
    }

    /** All streams share one domain, so without this one stream's peer could write into the buffer that another stream's Read fills. */
    private boolean hasProtectedSinks() {
        return connection.stack.device.capabilities().supports(Feature.PROTECTED_READ_SINKS);
    }

    /** Returns -1 if the buffer cannot be registered. */
    private int readZeroCopy(SdpProtocol protocol, ByteBuffer into, WaitMode wait) throws IOException {
        RemoteRegion advertised = requireNonNull(protocol.receiveBuffer.srcAvail);
        int count = (int) Math.min(into.remaining(), advertised.length());
        Region target = protocol.qp.register(MemorySegment.ofBuffer(into).asSlice(0, count));
        if (target == null) {
            return -1;
        }
        SdpQueuePair qp = protocol.qp;
        connection.isRdmaReading = true;
        try {
            qp.read(target, advertised.slice(0, count));
            connection.advance();
            connection.await(() -> !qp.isReading, new WaitMode(true, 0, wait.interruptible()));
        } catch (IllegalStateException servesNoReads) {
            return -1;
        } finally {
            connection.isRdmaReading = false;
            if (qp.isReading) {
                connection.abort("a read was cut short");
                target.closeLater();
            } else {
                target.close();
            }
            Reference.reachabilityFence(into);
        }
        if (qp.isReading) {
            return 0;
        }
        protocol.onRead(count);
        into.position(into.position() + count);
        return count;
    }
}
