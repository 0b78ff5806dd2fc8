package dev.verbena.sdp.shm;

import dev.verbena.common.Closer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** The TCP connection of a {@link RingStream}. A byte on it wakes an end that has stopped polling, and its hang-up tells that the peer is gone. Thread-safe. */
final class Doorbell {
    // Direct, since the JDK would copy any other. Nobody looks at what is read, so all doorbells share these.
    private static final ByteBuffer ZERO = ByteBuffer.allocateDirect(1);
    private static final ByteBuffer DISCARDED = ByteBuffer.allocateDirect(64);

    /** It never blocks. */
    final SocketChannel socket;

    private volatile boolean hasHungUp;

    Doorbell(SocketChannel socket) {
        this.socket = socket;
    }

    void ring() {
        try {
            // A socket that is full has doorbells enough.
            socket.write(ZERO.duplicate());
        } catch (IOException broken) {
            // A read finds the hang-up.
        }
    }

    /** Returns whether the peer has rung or hung up. */
    boolean take() {
        try {
            int count = socket.read(DISCARDED.duplicate());
            if (count >= 0) {
                return count > 0;
            }
        } catch (IOException resetOrClosed) {
            // The memory tells how the stream has ended.
        }
        hasHungUp = true;
        return true;
    }

    boolean hasHungUp() {
        return hasHungUp;
    }

    void close() {
        Closer.closeOrWarn(socket);
    }
}
