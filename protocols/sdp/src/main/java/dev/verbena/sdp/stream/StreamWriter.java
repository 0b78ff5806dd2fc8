package dev.verbena.sdp.stream;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Writes to a {@link SdpStream}: by copying into its ring (Bcopy) or, from a large direct buffer, by sending a SrcAvail (Read
 * Zcopy).
 *
 * <p>Thread-safe. {@code writeLock} admits one write at a time, and is taken before the connection's lock.
 */
final class StreamWriter {
    private static final int LEAST_WITHOUT_COPY = 256 * 1024;
    private static final int MAX_SRC_AVAIL_BYTES = 2 << 20;
    private static final int STEP = ReceiveSlots.LONG - Bsdh.BYTES;

    /** A reader that is not there by then may itself be waiting for this write to return. */
    private static final WaitMode SRC_AVAIL_WAIT = new WaitMode(true, 50, true);

    /** How long a write that is cut short waits for the peer to give its buffer back, before it resets the connection. */
    private static final WaitMode CANCEL_WAIT = new WaitMode(true, 500, false);

    /** After a SrcAvail that was declined, so many bytes are copied before the next. */
    private static final int BACK_OFF = 64 << 20;

    private final SdpConnection connection;
    private final ReentrantLock writeLock = new ReentrantLock();
    private long copyFirst;

    /** Whether more buffers follow, which bytes that fill no message should wait for. */
    private volatile boolean isGathering;

    StreamWriter(SdpConnection connection) {
        this.connection = connection;
    }

    /** Returns whether a write of so many bytes can take a worthwhile step, or would fail. */
    static boolean hasRoom(SdpProtocol protocol, int wanted) {
        SendRing ring = protocol.ring;
        return ring.room() >= Math.min(wanted, Math.min(STEP, ring.capacity() / 2)) || protocol.sendBuffer.isShut;
    }

    void beginGather() {
        isGathering = true;
    }

    void endGather() {
        isGathering = false;
        connection.monitor.enter();
        try {
            SdpProtocol protocol = connection.protocol;
            if (protocol != null) {
                send(protocol.ring);
            }
        } finally {
            connection.monitor.exit();
        }
    }

    int write(ByteBuffer from, WaitMode wait) throws IOException {
        int start = from.position();
        // A close needs no wake-up here: it ends the write that holds the lock.
        writeLock.lock();
        connection.monitor.enter();
        try {
            SdpProtocol protocol = connection.protocol();
            SendBuffer sendBuffer = protocol.sendBuffer;
            requireWritable(sendBuffer);
            connection.tasks.isWriting = true;
            while (from.hasRemaining() && awaitRoom(protocol, wait.blocks() ? from.remaining() : 1, wait)) {
                requireWritable(sendBuffer);
                if (wait.blocks() && from.isDirect() && from.remaining() >= LEAST_WITHOUT_COPY && copyFirst <= 0) {
                    writeZeroCopy(protocol, from);
                } else {
                    copyFirst -= protocol.ring.put(from);
                    if (!isGathering || from.hasRemaining()) {
                        send(protocol.ring);
                    }
                }
            }
            return from.position() - start;
        } finally {
            connection.monitor.exit();
            writeLock.unlock();
        }
    }

    private boolean awaitRoom(SdpProtocol protocol, int wanted, WaitMode wait) throws IOException {
        if (hasRoom(protocol, wanted)) {
            return true;
        }
        // Earlier buffers of a gathering write may have filled the ring.
        connection.advance();
        return connection.await(() -> hasRoom(protocol, wanted), wait);
    }

    private void send(SendRing ring) {
        connection.advance();
        if (ring.isBorrowed()) {
            // On iWARP the Sends have completed by now, and the next connection can have the ring while it is in the
            // cache.
            connection.drain();
        }
        // Unsent data may be waiting for a credit that has arrived.
        if (ring.unposted() > 0) {
            connection.progress();
        }
    }

    private void requireWritable(SendBuffer sendBuffer) throws SocketException {
        if (sendBuffer.isShut) {
            throw new SocketException("Broken pipe");
        }
        if (!connection.isQpAlive()) {
            throw connection.broken("Broken pipe");
        }
    }

    private void writeZeroCopy(SdpProtocol protocol, ByteBuffer from) throws IOException {
        int length = Math.min(from.remaining(), MAX_SRC_AVAIL_BYTES);
        copyFirst = BACK_OFF;
        MemorySegment memory = MemorySegment.ofBuffer(from).asSlice(0, length);
        try (Region source = canAdvertise(memory) ? protocol.qp.register(memory) : null;
                Grant grant = source == null
                        ? null
                        : protocol.qp.endpoint.queuePair.share(source, 0, length, Access.REMOTE_READ)) {
            if (grant != null) {
                SendBuffer.SrcAvail srcAvail = new SendBuffer.SrcAvail(grant.remote(), from.get(from.position()));
                try {
                    awaitReader(protocol, srcAvail);
                } finally {
                    from.position(from.position() + srcAvail.taken);
                }
                copyFirst = srcAvail.taken > 1 ? 0 : BACK_OFF;
            }
        } catch (RdmaException | LimitExceededException | IllegalStateException cannotShare) {
            // It is copied.
        } finally {
            Reference.reachabilityFence(from);
        }
    }

    /**
     * Returns whether a grant on this memory would admit one peer alone. All streams share one domain, so any other grant would let one
     * stream's peer read another's data. An adapter binds no window to read-only memory.
     */
    private boolean canAdvertise(MemorySegment memory) {
        Device device = connection.stack.device;
        return device.capabilities().supports(Feature.EXCLUSIVE_GRANTS)
                && (!memory.isReadOnly() || device.info().port().isEmpty());
    }

    private void awaitReader(SdpProtocol protocol, SendBuffer.SrcAvail srcAvail) throws IOException {
        protocol.sendBuffer.srcAvail = srcAvail;
        try {
            connection.advance();
            while (!srcAvail.isOver() && connection.isQpAlive()) {
                int taken = srcAvail.taken;
                if (!connection.await(
                        () -> srcAvail.isOver() || srcAvail.taken != taken,
                        srcAvail.isCancelled ? WaitMode.ON_A_CHANNEL : SRC_AVAIL_WAIT)) {
                    protocol.cancelSrcAvail();
                    connection.advance();
                }
            }
        } catch (IOException closedOrInterrupted) {
            protocol.cancelSrcAvail();
            connection.advance();
            connection.awaitEvenIfClosed(srcAvail::isOver, CANCEL_WAIT);
            throw closedOrInterrupted;
        } finally {
            protocol.sendBuffer.srcAvail = null;
            // The caller's buffer cannot be left to the peer.
            if (!srcAvail.isOver()) {
                connection.abort("a write was cut short");
            }
            connection.advance();
        }
    }
}
