package dev.verbena.iwarp;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** A TCP stream, and the bytes that are promised to it but that it has not yet taken: at most one frame and a Terminate. */
final class Wire {
    final ByteStream stream;

    private final Buffers buffers;
    private byte @Nullable [] backlog;
    private int from;
    private int to;

    Wire(ByteStream stream, Buffers buffers) {
        this.stream = stream;
        this.buffers = buffers;
    }

    void promise(byte[] bytes) {
        System.arraycopy(bytes, 0, backlog(), to, bytes.length);
        to += bytes.length;
    }

    /** Copies the rest of a frame that the socket stopped in, so that its memory is free at once. */
    void promise(IoVector vector, int position, int length) {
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

    /** Writes what it can of the backlog, and returns how much that was. */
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

    void close(boolean reset) {
        dropBacklog();
        stream.close(reset);
    }

    private void dropBacklog() {
        if (backlog != null) {
            buffers.giveBack(backlog);
            backlog = null;
        }
        from = 0;
        to = 0;
    }
}
