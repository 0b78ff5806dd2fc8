package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Reading from a {@link Stream}: out of its receive buffers or, into a large direct buffer, straight from the writer's. */
final class Reader {
    /** Below this, registering costs more than copying. */
    private static final int LEAST_WITHOUT_COPY = 32 * 1024;

    private final Stream stream;
    private final ReentrantLock turn = new ReentrantLock();

    Reader(Stream stream) {
        this.stream = stream;
    }

    static boolean hasNews(Conversation conversation) {
        Inbox inbox = conversation.inbox;
        return inbox.available() > 0 || inbox.advertised != null || inbox.hasEnded || conversation.discards;
    }

    int read(ByteBuffer into, Wait wait) throws IOException {
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("Read-only buffer");
        }
        if (!takeTurn(wait)) {
            return timedOut(wait);
        }
        stream.lock.lock();
        try {
            Conversation conversation = stream.conversation();
            int count = 0;
            while (count == 0 && into.hasRemaining()) {
                if (!stream.await(() -> hasNews(conversation) || !stream.isWired(), wait)) {
                    return timedOut(wait);
                }
                count = take(conversation, into, wait);
            }
            return count;
        } finally {
            stream.lock.unlock();
            turn.unlock();
        }
    }

    /** Whoever has it gives it up when the stream closes. */
    private boolean takeTurn(Wait wait) throws IOException {
        return wait.until(() -> turn.isHeldByCurrentThread() || turn.tryLock(), nanos -> {
            try {
                var _ = turn.tryLock(nanos, TimeUnit.NANOSECONDS);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
    }

    private static int timedOut(Wait wait) throws SocketTimeoutException {
        if (wait.blocks()) {
            throw new SocketTimeoutException("Read timed out");
        }
        return 0;
    }

    private int take(Conversation conversation, ByteBuffer into, Wait wait) throws IOException {
        Inbox inbox = conversation.inbox;
        boolean mayFetch = wait.blocks() && into.isDirect() && into.remaining() >= LEAST_WITHOUT_COPY;
        int count = inbox.take(into);
        if (inbox.advertised != null && stream.isWired()) {
            int fetched = !mayFetch ? -1 : into.remaining() > 0 ? fetch(conversation, into, wait) : 0;
            if (fetched < 0) {
                conversation.decline();
            }
            count += Math.max(0, fetched);
        }
        stream.advance();
        if (count == 0 && (inbox.hasEnded || conversation.discards)) {
            return -1;
        }
        if (count == 0 && !stream.isWired()) {
            throw stream.broken("Connection reset");
        }
        return count;
    }

    /** Returns -1 if the buffer cannot be registered. */
    private int fetch(Conversation conversation, ByteBuffer into, Wait wait) throws IOException {
        RemoteRegion advertised = requireNonNull(conversation.inbox.advertised);
        int count = (int) Math.min(into.remaining(), advertised.length());
        Region target = stream.stack.register(MemorySegment.ofBuffer(into).asSlice(0, count));
        if (target == null) {
            return -1;
        }
        Wiring wiring = conversation.wiring;
        stream.isFetching = true;
        try {
            wiring.read(target, advertised.slice(0, count));
            stream.advance();
            stream.await(() -> !wiring.isReading || !stream.isWired(), new Wait(true, 0, wait.interruptible()));
        } catch (IllegalStateException servesNoReads) {
            return -1;
        } finally {
            stream.isFetching = false;
            if (wiring.isReading) {
                stream.abort("a read was cut short");
                target.closeLater();
            } else {
                target.close();
            }
            Reference.reachabilityFence(into);
        }
        if (wiring.isReading) {
            return 0;
        }
        conversation.onRead(count);
        into.position(into.position() + count);
        return count;
    }
}
