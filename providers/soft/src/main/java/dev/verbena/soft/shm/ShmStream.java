package dev.verbena.soft.shm;

import static dev.verbena.soft.shm.RingLayout.WORD;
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
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.time.Duration;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A TCP connection whose bytes go through shared memory. Guarded by its worker's lock.
 *
 * <p>The socket stays open. A byte on it is a doorbell, which wakes an end that has stopped polling. Its hang-up tells that the peer has closed
 * or died, and a word in the memory tells which.
 *
 * <p>No wake-up is lost. An end that stops polling stores its request, fences, and looks at the ring once more. Its peer stores a record,
 * fences, and looks for a request. So at least one of them sees the other's store.
 */
public final class ShmStream extends PolledTransport implements ByteStream {
    /** The size of a connection's memory. Only the pages that are in use take any. */
    public static final long MEMORY_BYTES = RingLayout.BYTES;

    /** The stream is writable once it has this much room. It holds the longest FPDU. */
    private static final int LOW_WATER = 64 << 10;

    /** A body that has been idle for one or two of these goes back to the system. */
    private static final Duration TRIM_INTERVAL = Duration.ofSeconds(1);

    private static final long WANTS_ROOM = 1;

    private final SoftWorker worker;
    private final ObjLongConsumer<Counter> counters;
    private final ByteStream socket;
    private final SharedMemory shared;
    private final MemorySegment memory;
    private final IoVector doorbell;
    private final RingReader reader;
    private final RingWriter writer;
    private final boolean initiator;
    private final Timer trimmer;

    /** Null before it is set, and once this is closed. */
    private @Nullable Handler handler;

    private boolean watchesWritable;
    private boolean hungUp;

    /** Whether the body may still be on its way back to the system. */
    private boolean trimming;

    /** Whether a write has found it on its way, and must wait for {@link #onTrimmed}. */
    private boolean awaitsTrim;

    private boolean closed;
    private long sleeps;

    /** The peer's request that was last answered. */
    private long answered;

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
        this.shared = shared;
        this.initiator = initiator;
        this.doorbell = doorbell;
        memory = shared.segment;
        reader = new RingReader(memory, initiator);
        writer = new RingWriter(memory, initiator);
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
        VarHandle.fullFence();
        long request = peersWord(RingLayout.DOORBELL_REQUEST);
        if (request != 0 && request != answered && (!forRoom || (request & WANTS_ROOM) != 0)) {
            answered = request;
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

    private long peersWord(long offset) {
        return (long) WORD.getAcquire(memory, RingLayout.headerOf(!initiator) + offset);
    }

    private void setOwnWord(long offset, long value) {
        WORD.setRelease(memory, RingLayout.headerOf(initiator) + offset, value);
    }

    private boolean isReadable() {
        return !closed && (reader.hasData() || hungUp);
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
            setOwnWord(RingLayout.DOORBELL_REQUEST, 2 * ++sleeps + (watchesWritable ? WANTS_ROOM : 0));
            VarHandle.fullFence();
        }
        return !isReadable() && !isWritable();
    }

    @Override
    protected void disarm() {
        if (!closed) {
            setOwnWord(RingLayout.DOORBELL_REQUEST, 0);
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
        int count = reader.read(into);
        if (reader.takeMadeRoom()) {
            ringDoorbell(true);
        }
        if (count > 0 || !hungUp) {
            return count;
        }
        if (peersWord(RingLayout.ENDED) == 0) {
            throw new SocketException("Connection reset");
        }
        return -1;
    }

    @Override
    public int writableBytes() {
        int room = closed || awaitsTrim ? 0 : writer.room(LOW_WATER);
        return room < LOW_WATER ? 0 : room;
    }

    @Override
    public int write(IoVector from) throws IOException {
        requireOpen();
        if (trimming && writer.needsBody(from.length()) && !takeBodyBack()) {
            return 0;
        }
        int count = writer.write(from);
        ringDoorbell(false);
        if (writer.usedBody() && !trimmer.isRunning()) {
            trimmer.start(TRIM_INTERVAL);
        }
        return count;
    }

    private void trim() {
        if (writer.takeBodyIsIdle()) {
            trimming = true;
            shared.discardLater(
                    RingLayout.bulkOf(initiator),
                    RingLayout.BODY_BYTES,
                    () -> worker.submit(new LockedTask(this::onTrimmed)));
        } else {
            trimmer.start(TRIM_INTERVAL);
        }
    }

    private void onTrimmed() {
        awaitsTrim = false;
        if (watchesWritable && !closed) {
            worker.activate(this);
        }
    }

    /** Calls the trimming off until the body is idle again. Returns false if it is under way. */
    private boolean takeBodyBack() {
        awaitsTrim = !shared.cancelDiscard();
        if (!awaitsTrim) {
            trimming = false;
            trimmer.start(TRIM_INTERVAL);
        }
        return !awaitsTrim;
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
        setOwnWord(RingLayout.ENDED, 1);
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
                setOwnWord(RingLayout.ENDED, 1);
            }
            closed = true;
            handler = null;
            worker.deactivate(this);
            trimmer.cancel();
            socket.close(reset);
            shared.close();
        }
    }
}
