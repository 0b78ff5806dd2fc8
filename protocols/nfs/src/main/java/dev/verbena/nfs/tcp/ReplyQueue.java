package dev.verbena.nfs.tcp;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.GatheringByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The replies that a socket has yet to take, which the connection's quota bounds. Thread-safe, and never waits: a thread that finds
 * another writing leaves its reply to that one.
 */
final class ReplyQueue {
    private final GatheringByteChannel socket;
    private final Runnable onFailure;
    private final Queue<Reply> unsent = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean isWriting = new AtomicBoolean();

    ReplyQueue(GatheringByteChannel socket, Runnable onFailure) {
        this.socket = socket;
        this.onFailure = onFailure;
    }

    /** @param whenDone runs once the message is written, or the socket has failed */
    void add(ByteBuffer message, Runnable whenDone) {
        unsent.add(new Reply(RecordMarking.markFor(message.remaining()), message, whenDone));
    }

    /** Returns false if the socket is full. The caller must then see to another flush. */
    boolean flush() {
        boolean hasRoom = true;
        while (hasRoom && !unsent.isEmpty() && isWriting.compareAndSet(false, true)) {
            try {
                hasRoom = write();
            } finally {
                isWriting.set(false);
            }
        }
        return hasRoom;
    }

    private boolean write() {
        List<ByteBuffer> parts = new ArrayList<>();
        for (Reply reply : unsent) {
            parts.add(reply.mark);
            parts.add(reply.message);
        }
        try {
            socket.write(parts.toArray(ByteBuffer[]::new));
        } catch (IOException peerIsGone) {
            parts.forEach(part -> part.position(part.limit()));
            onFailure.run();
        }
        while (!unsent.isEmpty() && !unsent.element().message.hasRemaining()) {
            unsent.remove().whenDone.run();
        }
        return parts.isEmpty() || !parts.getLast().hasRemaining();
    }

    private record Reply(ByteBuffer mark, ByteBuffer message, Runnable whenDone) {}
}
