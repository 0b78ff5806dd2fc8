package dev.verbena.sdp.stream;

import dev.verbena.Worker;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** What carries a socket's bytes in place of TCP. Thread-safe. */
public abstract class SocketStream extends Selectable {
    protected SocketStream(@Nullable Worker worker, List<Runnable> watchers) {
        super(worker, watchers);
    }

    /** Returns a socket's linger time, or -1 if that is off or the socket is closed. */
    public static int lingerOf(Socket keeper) {
        try {
            return keeper.getSoLinger();
        } catch (SocketException closed) {
            return -1;
        }
    }

    public abstract InetSocketAddress localAddress();

    public abstract InetSocketAddress peerAddress();

    /** Names the socket that keeps this stream's options. Call it again when one has been set, since keep-alive needs a timer. */
    public abstract SocketStream useOptionsOf(Socket keeper);

    /** Returns whether it is established, and throws what TCP would if it has failed to be. */
    public abstract boolean finishConnect(WaitMode wait) throws IOException;

    public abstract boolean hasFailedToConnect();

    /** Returns -1 at the end of the stream, and 0 only if it must not wait or there is no room. */
    public abstract int read(ByteBuffer into, WaitMode wait) throws IOException;

    /** Takes what has arrived, if anything. It neither waits nor fails. */
    protected abstract int readBuffered(ByteBuffer into);

    /** Writes all, unless it must not wait. */
    public abstract int write(ByteBuffer from, WaitMode wait) throws IOException;

    /** Waits only for the first bytes, and leaves an end or a failure behind them for the next read. The caller keeps other reads out. */
    public final long scatter(List<ByteBuffer> buffers, WaitMode wait) throws IOException {
        if (buffers.stream().anyMatch(ByteBuffer::isReadOnly)) {
            throw new IllegalArgumentException("Read-only buffer");
        }
        long total = 0;
        for (ByteBuffer into : buffers) {
            total += total == 0 ? read(into, wait) : readBuffered(into);
            if (into.hasRemaining()) {
                break;
            }
        }
        return total;
    }

    /** Returns the count so far, in place of a failure, if there is one and this side has ended the write. The caller keeps other writes out. */
    public long gather(List<ByteBuffer> buffers, WaitMode wait, BooleanSupplier isEndedHere) throws IOException {
        long total = 0;
        for (ByteBuffer from : buffers) {
            int start = from.position();
            try {
                total += write(from, wait);
            } catch (SocketException e) {
                total += from.position() - start;
                if (total > 0 && isEndedHere.getAsBoolean()) {
                    return total;
                }
                throw e;
            }
            if (from.hasRemaining()) {
                break;
            }
        }
        return total;
    }

    /** Notes that a write has failed for a close or an interrupt, from which the program knows that its data may not all arrive. */
    public abstract void onWriteCutShort();

    public abstract int available();

    public abstract void shutdownInput();

    public abstract void shutdownOutput();

    /**
     * Ends the waits of other threads. What is unsent is still delivered.
     *
     * @param lingerSeconds as the socket option: 0 resets, and more waits that long for the data to arrive
     * @param endsFirst whether the peer gets an end before the reset that unread data causes, as from a plain socket of the JDK's
     * @throws SocketException if it lingers, and the connection breaks before the data has arrived
     */
    public abstract void close(int lingerSeconds, boolean endsFirst) throws SocketException;

    public abstract void reset();
}
