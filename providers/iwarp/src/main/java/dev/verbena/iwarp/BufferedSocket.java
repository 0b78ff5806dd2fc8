package dev.verbena.iwarp;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import java.io.EOFException;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * A TCP stream and its backlog: the bytes that must be sent next, but that the socket has not yet accepted. That is at most one frame
 * and a Terminate.
 */
final class BufferedSocket {
    final ByteStream stream;

    private final WorkerBuffers buffers;
    private byte @Nullable [] backlog;
    private int from;
    private int to;

    BufferedSocket(ByteStream stream, WorkerBuffers buffers) {
        this.stream = stream;
        this.buffers = buffers;
    }

    void enqueue(byte[] bytes) {
        System.arraycopy(bytes, 0, backlog(), to, bytes.length);
        to += bytes.length;
    }

    /** Copies the rest of a frame that the socket stopped in, so that its memory is free at once. */
    void enqueue(IoVector vector, int position, int length) {
        vector.copyTo(position, backlog(), to, length);
        to += length;
    }

    private byte[] backlog() {
        if (backlog == null) {
            backlog = buffers.borrow();
        }
        return backlog;
    }

    boolean hasBacklog() {
        return backlog != null;
    }

    int backlogBytes() {
        return to - from;
    }

    /** Writes as much of the backlog as the socket accepts, and returns the number of bytes. */
    int drain() throws IOException {
        if (backlog == null) {
            return 0;
        }
        IoVector out = buffers.out;
        out.clear();
        out.stage(to - from);
        out.fillFrom(backlog, from, to - from);
        int written = stream.write(out);
        from += written;
        if (from == to) {
            dropBacklog();
        }
        return written;
    }

    /**
     * Reads up to {@code most} bytes of a handshake, and none beyond them. Returns how many.
     *
     * @throws EOFException at the end of the stream
     */
    int read(byte[] into, int offset, int most) throws IOException {
        IoVector in = buffers.in;
        in.clear();
        in.stage(most);
        int count = stream.read(in);
        if (count < 0) {
            throw new EOFException();
        }
        in.copyTo(0, into, offset, count);
        return count;
    }

    void close(boolean reset) {
        dropBacklog();
        stream.close(reset);
    }

    private void dropBacklog() {
        if (backlog != null) {
            buffers.release(backlog);
            backlog = null;
        }
        from = 0;
        to = 0;
    }
}
