package dev.verbena.common;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;

/** Reads from a socket, which need not block. Small pieces share a system call, and large ones go straight to their buffer. */
public final class Intake {
    private final ReadableByteChannel channel;
    private final ByteBuffer staging;
    private boolean ended;

    /** Whether the last read took all that there was, so that another would be in vain. */
    private boolean drained;

    public Intake(ReadableByteChannel channel, ByteBuffer staging) {
        this.channel = channel;
        this.staging = staging.flip();
    }

    /** Returns false if the buffer is not yet full: the socket has no more for now, or {@linkplain #hasEnded at all}. */
    public boolean fill(ByteBuffer into) throws IOException {
        while (into.hasRemaining()) {
            if (staging.hasRemaining()) {
                int count = Math.min(staging.remaining(), into.remaining());
                into.put(into.position(), staging, staging.position(), count).position(into.position() + count);
                staging.position(staging.position() + count);
            } else if (drained || ended) {
                drained = false;
                return false;
            } else if (into.remaining() < staging.capacity()) {
                read(staging.clear());
                staging.flip();
            } else {
                read(into);
            }
        }
        return true;
    }

    private void read(ByteBuffer into) throws IOException {
        ended = channel.read(into) < 0;
        drained = into.hasRemaining();
    }

    /** Fills a buffer from a socket that blocks. */
    public void fillWhole(ByteBuffer into) throws IOException {
        while (!fill(into)) {
            if (ended) {
                throw new EOFException("the peer closed the connection");
            }
        }
    }

    /** Returns whether so many bytes can be had without a system call. */
    public boolean holds(int bytes) {
        return staging.remaining() >= bytes;
    }

    public boolean hasEnded() {
        return ended;
    }
}
