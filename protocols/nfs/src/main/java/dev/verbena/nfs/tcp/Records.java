package dev.verbena.nfs.tcp;

import dev.verbena.nfs.rpc.Rpc;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** Reads and writes RPC records on a blocking socket, each on a thread of its own. Small ones share a system call, and large ones go straight to their buffer. */
final class Records {
    private static final int LAST_FRAGMENT = 0x8000_0000;

    /** Empty fragments cost no room, so they need a limit of their own. */
    private static final int MAX_FRAGMENTS = 4096;

    /** Less does not count as progress, so that a peer cannot keep a buffer by a trickle. */
    private static final int STEP = 256 * 1024;

    private final SocketChannel channel;
    private final Runnable onProgress;
    private final ByteBuffer staging = ByteBuffer.allocate(Rpc.SMALL_MESSAGE).flip();
    private int mark;
    private int readInThisStep;

    Records(SocketChannel channel, Runnable onProgress) {
        this.channel = channel;
        this.onProgress = onProgress;
    }

    /** Waits for a record to begin. Returns false at the end of the stream. */
    boolean awaitRecord() throws IOException {
        return staging.hasRemaining() || refill();
    }

    /** Reads the first mark, and returns the record's length, or -1 if more fragments follow. */
    int begin() throws IOException {
        readMark();
        return mark < 0 ? mark & ~LAST_FRAGMENT : -1;
    }

    /** Reads the record that was begun, and returns its length. */
    int finish(MemorySegment target) throws IOException {
        ByteBuffer into = target.asByteBuffer();
        for (int fragments = 1; ; fragments++) {
            long end = (long) into.position() + (mark & ~LAST_FRAGMENT);
            if (end > into.capacity() || fragments > MAX_FRAGMENTS) {
                throw new ProtocolException(
                        "a record has over " + into.capacity() + " bytes or " + MAX_FRAGMENTS + " fragments");
            }
            fill(into.limit((int) end));
            if (mark < 0) {
                return into.position();
            }
            readMark();
        }
    }

    private void readMark() throws IOException {
        ByteBuffer word = ByteBuffer.allocate(Integer.BYTES);
        fill(word);
        mark = word.getInt(0);
    }

    private void fill(ByteBuffer into) throws IOException {
        while (into.hasRemaining()) {
            if (staging.hasRemaining()) {
                int count = Math.min(staging.remaining(), into.remaining());
                into.put(staging.slice(staging.position(), count));
                staging.position(staging.position() + count);
            } else if (into.remaining() < staging.capacity() ? !refill() : !read(into)) {
                throw new EOFException("the connection ended in mid-record");
            }
        }
    }

    private boolean read(ByteBuffer into) throws IOException {
        int count = channel.read(into);
        readInThisStep += Math.max(0, count);
        if (readInThisStep >= STEP) {
            readInThisStep = 0;
            onProgress.run();
        }
        return count >= 0;
    }

    private boolean refill() throws IOException {
        boolean open = read(staging.clear());
        staging.flip();
        return open;
    }

    /** Writes a record in one fragment, and returns its length. */
    int write(MemorySegment... parts) throws IOException {
        ByteBuffer[] buffers = new ByteBuffer[parts.length + 1];
        long length = 0;
        for (int part = 0; part < parts.length; part++) {
            buffers[part + 1] = parts[part].asByteBuffer();
            length += parts[part].byteSize();
        }
        buffers[0] = ByteBuffer.allocate(Integer.BYTES).putInt(0, LAST_FRAGMENT | (int) length);
        // A blocking write shows no progress, so the last part goes in steps.
        ByteBuffer last = buffers[parts.length];
        int end = last.limit();
        for (long left = Integer.BYTES + length; left > 0; onProgress.run()) {
            last.limit(end - last.position() < 2 * STEP ? end : last.position() + STEP);
            left -= channel.write(buffers);
        }
        return (int) length;
    }
}
