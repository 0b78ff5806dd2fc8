package dev.verbena.iser.wire;

import dev.verbena.common.Failures;
import dev.verbena.common.Intake;
import dev.verbena.common.LockGuard;
import dev.verbena.common.TcpListener;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Plain iSCSI, on a blocking socket.
 *
 * <p>Any thread may queue PDUs. The first thread to flush takes the {@code writing} lock and writes for all, so that small PDUs
 * share a system call.
 */
public final class TcpTransport implements PduTransport {
    /** The data of one PDU, after login. */
    public static final int LONG_DATA = 256 * 1024;

    private static final int STAGING = 64 * 1024;
    private static final int MAX_EXTRA_HEADERS = 1020;
    private static final byte[] PADDING = new byte[3];
    private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

    private final ByteChannel socket;
    private final Executor flusher;
    private final Arena arena = Arena.ofShared();
    private final Intake intake;
    private final MemorySegment arriving = arena.allocate(MAX_EXTRA_HEADERS + LONG_DATA);
    private final ByteBuffer arrivingDigest = ByteBuffer.allocate(Digests.BYTES);
    private final ByteBuffer leaving = arena.allocate(STAGING).asByteBuffer();
    private final BlockingQueue<PduBatch> unsent = new ArrayBlockingQueue<>(MAX_UNSENT);
    private final ReentrantLock writing = new ReentrantLock();
    private final List<Runnable> whenStagedIsSent = new ArrayList<>();
    private volatile @Nullable String failure;
    private volatile Digests digests = Digests.NONE;

    /** @param flusher writes for the owner. At one end at least it must be another, or both could wait to write. */
    public TcpTransport(ByteChannel socket, Executor flusher) {
        this.socket = socket;
        this.flusher = flusher;
        intake = new Intake(socket, arena.allocate(STAGING).asByteBuffer());
    }

    @Override
    public Pdu receiveUntil(Receiver receiver) throws IOException {
        while (true) {
            Pdu pdu = receive();
            if (receiver.take(pdu)) {
                return pdu;
            }
        }
    }

    @Override
    public Pdu receive() throws IOException {
        try {
            if (!intake.holds(Pdu.HEADER_BYTES) && !unsent.isEmpty()) {
                flusher.execute(this::flush);
            }
            Pdu pdu = new Pdu();
            intake.fillWhole(pdu.header);
            ByteBuffer extraHeaders = receiveAt(0, pdu.extraHeaderBytes());
            if (digests.header()) {
                checkDigest("header", ByteBuffer.wrap(pdu.header.array()), extraHeaders);
            }
            if (pdu.dataLength() > LONG_DATA) {
                throw new ProtocolException(
                        "a PDU has " + pdu.dataLength() + " bytes of data, and the limit is " + LONG_DATA);
            }
            if (pdu.dataLength() > 0) {
                ByteBuffer padded = receiveAt(pdu.extraHeaderBytes(), pdu.dataLength() + (-pdu.dataLength() & 3));
                if (digests.data()) {
                    checkDigest("data", padded, NOTHING);
                }
                pdu.data = arriving.asSlice(pdu.extraHeaderBytes(), pdu.dataLength());
            }
            return pdu;
        } catch (IOException e) {
            throw failure == null ? e : new IOException(failure, e);
        }
    }

    private ByteBuffer receiveAt(int offset, int length) throws IOException {
        if (length == 0) {
            return NOTHING;
        }
        ByteBuffer bytes = arriving.asSlice(offset, length).asByteBuffer();
        intake.fillWhole(bytes);
        return bytes.clear();
    }

    /** At error recovery level 0, a wrong digest ends the connection, and the initiator sends its commands again (RFC 7143, 7.1.4.4). */
    private void checkDigest(String part, ByteBuffer first, ByteBuffer second) throws IOException {
        intake.fillWhole(arrivingDigest.clear());
        if (!arrivingDigest.clear().equals(Digests.of(first, second))) {
            throw new ProtocolException("a PDU has a wrong " + part + " digest, so it was damaged on its way");
        }
    }

    @Override
    public void useDigests(Digests agreed) {
        digests = agreed;
    }

    @Override
    public void send(List<Pdu> pdus, Runnable whenSent) {
        if (!unsent.offer(new PduBatch(pdus, whenSent))) {
            abort("the peer takes no replies");
        }
    }

    @Override
    public void flush() {
        while (!unsent.isEmpty() && failure == null && writing.tryLock()) {
            writeAndUnlock();
        }
    }

    @Override
    public void drain() {
        writing.lock();
        writeAndUnlock();
    }

    private void writeAndUnlock() {
        try {
            for (PduBatch batch;
                    failure == null && (batch = unsent.poll()) != null;
                    whenStagedIsSent.add(batch.whenSent)) {
                for (Pdu pdu : batch.pdus) {
                    put(pdu);
                }
            }
            if (failure == null) {
                writeStaged();
            }
        } catch (IOException | LinkageError e) {
            // The first virtual thread that waits for a socket needs descriptors, and gets an error without them.
            abort(String.valueOf(Failures.rootCause(e).getMessage()));
        } finally {
            writing.unlock();
        }
    }

    private void put(Pdu pdu) throws IOException {
        // The last login response may still be queued when the digests are set.
        Digests used = pdu.opcode() == Pdu.LOGIN_RESPONSE ? Digests.NONE : digests;
        put(ByteBuffer.wrap(pdu.header.array()));
        if (used.header()) {
            put(Digests.of(ByteBuffer.wrap(pdu.header.array()), NOTHING));
        }
        ByteBuffer data = pdu.data.asByteBuffer();
        ByteBuffer padding = ByteBuffer.wrap(PADDING, 0, -pdu.dataLength() & 3);
        ByteBuffer digest = used.data() && data.hasRemaining() ? Digests.of(data, padding) : null;
        put(data);
        put(padding);
        if (digest != null) {
            put(digest);
        }
    }

    private void put(ByteBuffer bytes) throws IOException {
        if (bytes.remaining() > leaving.remaining()) {
            // What fills the staging buffer up keeps a header from travelling alone.
            int fits = Math.min(leaving.remaining(), PduTransport.SHORT_DATA);
            leaving.put(bytes.slice(bytes.position(), fits));
            bytes.position(bytes.position() + fits);
            writeStaged();
        }
        if (bytes.remaining() > STAGING / 2) {
            writeStaged();
            write(bytes);
        } else {
            leaving.put(bytes);
        }
    }

    private void writeStaged() throws IOException {
        write(leaving.flip());
        leaving.clear();
        whenStagedIsSent.forEach(Runnable::run);
        whenStagedIsSent.clear();
    }

    private void write(ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
            socket.write(bytes);
        }
    }

    @Override
    public synchronized void abort(String why) {
        if (failure == null) {
            failure = why;
            TcpListener.closeQuietly(socket);
        }
    }

    @Override
    public void reset(String why) {
        abort(why);
        // This only waits for a thread that is writing, since the transport has failed.
        drain();
    }

    @Override
    public void close() {
        abort("the connection is closed");
        try (LockGuard _ = LockGuard.lock(writing)) {
            if (arena.scope().isAlive()) {
                arena.close();
            }
        }
    }

    private record PduBatch(List<Pdu> pdus, Runnable whenSent) {}
}
