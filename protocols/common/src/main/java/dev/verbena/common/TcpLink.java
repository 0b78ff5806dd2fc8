package dev.verbena.common;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** A socket of a {@link TcpLoop}. Whoever has something to send writes it at once, as far as there is room. Thread-safe. */
public final class TcpLink {
    private static final int MAX_GATHERED = 64;

    private final TcpLoop loop;
    private final SocketChannel socket;
    private final SelectionKey key;
    private final Reader reader;

    /** Its owner bounds it, by what it lets the peer ask for. */
    private final ArrayDeque<Parcel> unsent = new ArrayDeque<>();

    /** Whether a thread is writing, or the loop waits for room to. */
    private boolean writing;

    private boolean closed;

    TcpLink(TcpLoop loop, SocketChannel socket, SelectionKey key, Reader reader) {
        this.loop = loop;
        this.socket = socket;
        this.key = key;
        this.reader = reader;
        key.attach(this);
    }

    void onReady() {
        try {
            if (key.isWritable()) {
                key.interestOpsAnd(~SelectionKey.OP_WRITE);
                write();
            }
            if (key.isReadable()) {
                read();
            }
        } catch (CancelledKeyException closedMeanwhile) {
            close();
        }
    }

    private void read() {
        try {
            if (key.isValid()) {
                setReading(reader.onReadable());
            }
        } catch (IOException | CancelledKeyException peerIsGone) {
            close();
        } catch (RuntimeException e) {
            Log.warn("serving a TCP connection failed", e);
            close();
        }
    }

    private void setReading(boolean wanted) {
        if (wanted != ((key.interestOps() & SelectionKey.OP_READ) != 0)) {
            var _ = wanted ? key.interestOpsOr(SelectionKey.OP_READ) : key.interestOpsAnd(~SelectionKey.OP_READ);
        }
    }

    /** Has the reader called, whether or not there is anything new. */
    public void resumeReading() {
        loop.execute(this::read);
    }

    /**
     * Sends some buffers, after those that came before.
     *
     * @param whenDone runs once they are free again, even if the link has closed
     */
    public void send(Runnable whenDone, ByteBuffer... parts) {
        synchronized (this) {
            unsent.add(new Parcel(List.of(parts), whenDone));
            if (writing) {
                return;
            }
            writing = true;
        }
        write();
    }

    private void write() {
        List<Parcel> done = new ArrayList<>(1);
        boolean full = false;
        for (ByteBuffer[] parts = nextParts(done, false); parts.length > 0; parts = nextParts(done, full)) {
            try {
                socket.write(parts);
                full = parts[parts.length - 1].hasRemaining();
            } catch (IOException e) {
                close();
            }
            finish(done);
        }
        finish(done);
    }

    private static void finish(List<Parcel> done) {
        done.forEach(parcel -> parcel.whenDone.run());
        done.clear();
    }

    /** Moves what is sent to {@code done}, and returns what this thread is to write next, if anything. */
    private synchronized ByteBuffer[] nextParts(List<Parcel> done, boolean full) {
        while (!unsent.isEmpty() && (closed || unsent.getFirst().isSent())) {
            done.add(unsent.removeFirst());
        }
        writing = !unsent.isEmpty();
        List<ByteBuffer> parts = new ArrayList<>();
        if (writing && full) {
            key.interestOpsOr(SelectionKey.OP_WRITE);
            loop.wakeUp();
        }
        for (Iterator<Parcel> parcels = unsent.iterator();
                !full && parcels.hasNext() && parts.size() < MAX_GATHERED; ) {
            parts.addAll(parcels.next().parts);
            parts.removeIf(part -> !part.hasRemaining());
        }
        return parts.toArray(ByteBuffer[]::new);
    }

    /** Does not wait. {@link Reader#onClosed} follows. */
    public void close() {
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
        }
        loop.execute(() -> {
            boolean awaitedRoom = (key.interestOps() & SelectionKey.OP_WRITE) != 0;
            TcpListener.closeQuietly(socket);
            if (awaitedRoom) {
                write();
            }
            reader.onClosed();
        });
    }

    /** Is called on the loop's thread, and must not wait. */
    public interface Reader {
        /** Reads a bounded amount. Returns false to hear no more until {@link #resumeReading}. */
        boolean onReadable() throws IOException;

        void onClosed();
    }

    private record Parcel(List<ByteBuffer> parts, Runnable whenDone) {
        boolean isSent() {
            for (ByteBuffer part : parts) {
                if (part.hasRemaining()) {
                    return false;
                }
            }
            return true;
        }
    }
}
