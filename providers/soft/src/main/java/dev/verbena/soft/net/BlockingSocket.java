package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.ClosedChannelException;

/** A socket that has left its device, and blocks. Thread-safe. */
final class BlockingSocket implements ByteChannel {
    private static final int FIONBIO = 0x5421;
    private static final int SHUT_RDWR = 2;
    private static final int MAX_COPIED = 64 * 1024;

    private final int socket;

    /** The calls in progress, and one more until it is closed. The descriptor must not be reused under any of them. */
    private int users = 1;

    private boolean closed;

    BlockingSocket(int socket) {
        this.socket = socket;
        try (Arena arena = Arena.ofConfined()) {
            Libc.callWithoutErrno(
                    Libc.IOCTL, socket, FIONBIO, arena.allocateFrom(JAVA_INT, 0).address(), 0);
        }
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("the buffer is read-only");
        }
        int count = transfer(Libc.RECV, into, 0);
        return count == 0 && into.hasRemaining() ? -1 : count;
    }

    @Override
    public int write(ByteBuffer from) throws IOException {
        return transfer(Libc.SEND, from, LinuxSockets.MSG_NOSIGNAL);
    }

    private int transfer(MemorySegment function, ByteBuffer buffer, int flags) throws IOException {
        MemorySegment bytes = MemorySegment.ofBuffer(buffer);
        enter();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = bytes.isNative() ? bytes : arena.allocate(Math.min(bytes.byteSize(), MAX_COPIED));
            if (!bytes.isNative() && function.equals(Libc.SEND)) {
                memory.copyFrom(bytes.asSlice(0, memory.byteSize()));
            }
            // An empty send fails once the socket is reset, which PlainStream relies on. An empty receive would wait.
            int count = bytes.byteSize() == 0 && function.equals(Libc.RECV)
                    ? 0
                    : Libc.ofThisThread().move(function, socket, memory, flags);
            if (!bytes.isNative() && function.equals(Libc.RECV)) {
                bytes.copyFrom(memory.asSlice(0, count));
            }
            buffer.position(buffer.position() + count);
            return count;
        } finally {
            leave();
        }
    }

    private synchronized void enter() throws ClosedChannelException {
        if (closed) {
            throw new ClosedChannelException();
        }
        users++;
    }

    private synchronized void leave() {
        if (--users == 0) {
            Libc.callWithoutErrno(Libc.CLOSE, socket, 0, 0, 0);
        }
    }

    @Override
    public synchronized boolean isOpen() {
        return !closed;
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            Libc.callWithoutErrno(Libc.SHUTDOWN, socket, SHUT_RDWR, 0, 0);
            leave();
        }
    }
}
