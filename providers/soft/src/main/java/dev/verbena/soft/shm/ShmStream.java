package dev.verbena.soft.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.soft.Counter;
import dev.verbena.soft.LockedTask;
import dev.verbena.soft.PolledTransport;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SharedMemory;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A TCP connection whose bytes go through shared memory. Guarded by its worker's lock.
 *
 * <p>The socket stays open. A byte on it is a doorbell, which wakes an end that has stopped polling. Its hang-up tells that the peer has closed
 * or died, and a word in the memory tells which.
 */
public final class ShmStream extends PolledTransport implements ByteStream {
    static final RingLayout LAYOUT = new RingLayout(512 << 10);
    public static final long MEMORY_BYTES = LAYOUT.bytes();

    /** The stream is writable once it has this much room. It holds the longest FPDU. */
    private static final int LOW_WATER = 64 << 10;

    /** The status of an end that has ended its stream in an orderly way. */
    private static final long ENDED = 1;

    private final SoftWorker worker;
    private final ObjLongConsumer<Counter> counters;
    private final ByteStream socket;
    private final IoVector doorbell;
    private final RingPair rings;
    private final VectorCopier copier;
    private final Timer trimmer;

    /** Null before it is set, and once this is closed. */
    private @Nullable Handler handler;

    private boolean watchesWritable;
    private boolean hungUp;

    /** Whether a write has found the body on its way back to the system, and must wait for {@link #onTrimmed}. */
    private boolean awaitsTrim;

    private boolean closed;

    /**
     * Takes over a socket and the memory.
     *
     * @param doorbell a vector that is used for nothing but the doorbells of this worker's streams
     */
    public ShmStream(
            SoftWorker worker,
            ObjLongConsumer<Counter> counters,
            ByteStream socket,
            SharedMemory shared,
            boolean initiator,
            IoVector doorbell) {
        this.worker = worker;
        this.counters = counters;
        this.socket = socket;
        this.doorbell = doorbell;
        rings = new RingPair(shared, initiator);
        copier = new VectorCopier(shared.segment);
        trimmer = worker.newTimer(this::trim);
        counters.accept(Counter.SHM_CONNECTIONS, 1);
        socket.setHandler(new Handler() {
            @Override
            public void onReadable() {
                takeDoorbells();
            }

            @Override
            public void onWritable() {}
        });
    }

    private void takeDoorbells() {
        doorbell.clear();
        doorbell.stage(doorbell.stagingLeft());
        try {
            int count = socket.read(doorbell);
            if (count == 0) {
                return;
            }
            hungUp |= count < 0;
        } catch (IOException reset) {
            hungUp = true;
        }
        worker.activate(this);
    }

    /** Wakes the peer, if it sleeps and waits for what this end has just stored. */
    private void ringDoorbell(boolean forRoom) {
        if (rings.takeDoorbellRequest(forRoom)) {
            sendDoorbell();
        }
    }

    private void sendDoorbell() {
        counters.accept(Counter.SHM_DOORBELLS, 1);
        doorbell.clear();
        doorbell.stage(1);
        // The staging buffer holds what other peers have sent.
        doorbell.staging().set(JAVA_BYTE, 0, (byte) 0);
        try {
            // A socket that is full has doorbells enough.
            socket.write(doorbell);
        } catch (IOException broken) {
            // The socket reports its hang-up by itself.
        }
    }

    private boolean isReadable() {
        return !closed && (rings.reader.hasData() || hungUp);
    }

    private boolean isWritable() {
        return watchesWritable && !closed && writableBytes() > 0;
    }

    @Override
    protected int progress() {
        int count = 0;
        if (isWritable()) {
            requireNonNull(handler).onWritable();
            count++;
        }
        if (isReadable()) {
            requireNonNull(handler).onReadable();
            count++;
        }
        return count;
    }

    @Override
    protected boolean arm() {
        if (!closed) {
            rings.requestDoorbell(watchesWritable);
        }
        return !isReadable() && !isWritable();
    }

    @Override
    protected void disarm() {
        if (!closed) {
            rings.cancelDoorbell();
        }
    }

    @Override
    public void setHandler(Handler next) {
        handler = next;
        worker.activate(this);
    }

    @Override
    public void watchWritable(boolean watch) {
        if (watch != watchesWritable) {
            watchesWritable = watch;
            if (watch) {
                worker.activate(this);
            }
        }
    }

    @Override
    public int read(IoVector into) throws IOException {
        requireOpen();
        int count = copier.read(rings.reader, into);
        if (rings.reader.takeMadeRoom()) {
            ringDoorbell(true);
        }
        if (count > 0 || !hungUp) {
            return count;
        }
        if (rings.peersStatus() == 0) {
            throw new SocketException("Connection reset");
        }
        return -1;
    }

    @Override
    public int writableBytes() {
        int room = closed || awaitsTrim ? 0 : rings.writer.room(LOW_WATER);
        return room < LOW_WATER ? 0 : room;
    }

    @Override
    public int write(IoVector from) throws IOException {
        requireOpen();
        if (!rings.claimBody(from.length())) {
            awaitsTrim = true;
            return 0;
        }
        int count = copier.write(rings.writer, from);
        ringDoorbell(false);
        if (rings.writer.usedBody() && !trimmer.isRunning()) {
            trimmer.start(RingPair.TRIM_INTERVAL);
        }
        return count;
    }

    private void trim() {
        if (!rings.trimIfIdle(() -> worker.submit(new LockedTask(this::onTrimmed)))) {
            trimmer.start(RingPair.TRIM_INTERVAL);
        }
    }

    private void onTrimmed() {
        awaitsTrim = false;
        if (watchesWritable && !closed) {
            worker.activate(this);
        }
    }

    private void requireOpen() throws SocketException {
        if (closed) {
            throw new SocketException("the stream is closed");
        }
    }

    /** What is in the ring is with the peer, even if this process ends. So nothing is unacknowledged. */
    @Override
    public boolean countsUnacknowledgedBytes() {
        return !closed;
    }

    @Override
    public void shutdownOutput() throws IOException {
        requireOpen();
        rings.setStatus(ENDED);
        socket.shutdownOutput();
    }

    @Override
    public boolean finishConnect() {
        return true;
    }

    @Override
    public void leave() {
        throw new IllegalStateException("a stream in shared memory stays on its worker");
    }

    @Override
    public void join(Network target) {
        throw new IllegalStateException("this stream has not left its worker");
    }

    @Override
    public InetSocketAddress localAddress() {
        return socket.localAddress();
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return socket.remoteAddress();
    }

    @Override
    public void close(boolean reset) {
        if (!closed) {
            if (!reset) {
                rings.setStatus(ENDED);
            }
            closed = true;
            handler = null;
            worker.deactivate(this);
            trimmer.cancel();
            socket.close(reset);
            rings.close();
        }
    }
}
