package dev.verbena.sdp.stream;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.SocketException;
import org.jspecify.annotations.Nullable;

/**
 * The end of a {@link Stream}: it delivers what was written, or sees that the writer hears of the loss. Guarded by the stream's lock.
 *
 * <p>A stream that nobody will read or write any more is an orphan, as in TCP. An orphan discards what arrives, and stays until its
 * data is with the peer. Then it resets the connection if it has discarded anything, and otherwise waits for the peer's end.
 */
final class Teardown {
    /** More than a peer can have buffered. One that sends more to an orphan is still writing, and may never read. */
    private static final int MAX_DISCARDED = 2 << 20;

    private final Stream stream;
    private boolean isClosed;
    private boolean isOrphan;
    private boolean isLingering;

    /** Whether the stream must end in a reset, as TCP's does when it is closed with unread data. */
    private boolean hasUnread;

    private long discardedBefore;

    /** Whether the program knows that its data may not all arrive, from a call that failed or a reset of its own. */
    private boolean isReported;

    /** Whether a delivery was waited for, and has not come about yet. */
    private boolean isFlushing;

    private long progress;
    private long progressAt;

    Teardown(Stream stream) {
        this.stream = stream;
    }

    boolean isClosed() {
        return isClosed;
    }

    boolean isOrphan() {
        return isOrphan;
    }

    void onReported() {
        isReported = true;
    }

    /** See {@link Stream#close}. */
    void close(int lingerSeconds, boolean endsFirst) throws SocketException {
        if (isClosed) {
            return;
        }
        isLingering = lingerSeconds > 0;
        close(lingerSeconds == 0, endsFirst);
        if (isLingering) {
            linger(lingerSeconds);
        }
    }

    /** Closes without waiting. */
    void close(boolean resets, boolean endsFirst) {
        if (isClosed) {
            return;
        }
        Conversation conversation = stream.conversation;
        if (conversation == null || resets) {
            reset();
        } else if (stream.isFetching) {
            // A Read cannot be taken back, and must not outlast the call whose buffer it fills.
            stream.abort("it was closed in the middle of a read");
        } else {
            orphan(conversation, endsFirst, false);
        }
        isClosed = true;
        stream.vigil.announce();
        stream.advance();
        releaseIfDone();
    }

    /** Makes the stream an orphan, as the kernel does when a process ends. Calls that are under way keep their buffers until they return. */
    void abandon() {
        Conversation conversation = stream.conversation;
        Options options = stream.options;
        if (isClosed) {
            return;
        }
        if (conversation == null || hasLingerOfZero()) {
            reset();
        } else {
            // A connection that was never accepted has no options.
            orphan(conversation, false, options == null);
            stream.vigil.announce();
            stream.advance();
        }
    }

    /** Closes for a stack that closes. As when a process ends, only a linger of 0 is heeded. */
    void closeForStack() {
        close(stream.options == null || hasLingerOfZero(), false);
    }

    private boolean hasLingerOfZero() {
        Options options = stream.options;
        return options != null && options.linger() == 0;
    }

    /**
     * Disconnects a closed stream, which cannot stay for the peer's end. An open one acknowledges what it has received, which the peer
     * would otherwise take for lost.
     */
    void prepareToHalt() {
        Conversation conversation = stream.conversation;
        stream.pump();
        if (conversation != null && isClosed && conversation.isFlushed()) {
            stream.abort("the process has ended");
        } else if (conversation != null) {
            conversation.acknowledge();
            stream.advance();
        }
    }

    /** Aborts with the program's knowledge. */
    private void reset() {
        isReported = true;
        // The abort message acknowledges what has arrived.
        stream.pump();
        stream.abort("this side has reset it");
    }

    private void orphan(Conversation conversation, boolean endsFirst, boolean mustReset) {
        if (isOrphan) {
            return;
        }
        stream.pump();
        isOrphan = true;
        hasUnread = mustReset || conversation.inbox.available() > 0 || conversation.inbox.advertised != null;
        discardedBefore = conversation.discardedBytes;
        progress = -1;
        stream.guarded(conversation::discardInput);
        conversation.outbox.shut(endsFirst || !hasUnread);
    }

    /** When the time runs out, the stack goes on with the data, as the kernel would. */
    private void linger(int seconds) throws SocketException {
        try {
            awaitDelivery(Wait.onASocket(seconds * 1000));
            String loss = takeLoss();
            if (loss != null) {
                throw new SocketException(loss);
            }
        } finally {
            isLingering = false;
            releaseIfDone();
        }
    }

    /** Waits until all that was written so far has arrived, or records its loss. Returns false if the wait ends first. */
    boolean flush(Wait wait) {
        boolean isOver = hasLingerOfZero() || awaitDelivery(wait);
        recordLoss();
        return isOver;
    }

    private boolean awaitDelivery(Wait wait) {
        Conversation conversation = stream.conversation;
        if (conversation == null) {
            return true;
        }
        long bytes = conversation.outbox.flush();
        stream.advance();
        isFlushing = true;
        try {
            return wait.until(
                    () -> stream.pump() && (!stream.isWired() || conversation.hasDelivered(bytes)),
                    stream.vigil::sleep);
        } catch (IOException interrupted) {
            return false;
        } finally {
            stream.vigil.arm(false);
        }
    }

    /** Returns whether an orphan has no more reason to put off its reset. */
    boolean mustReset(Conversation conversation) {
        if (!isOrphan) {
            return false;
        }
        long discarded = conversation.discardedBytes - discardedBefore;
        // A stack that closes resets last of all, since the peer may be one of its own, with data still to deliver.
        return discarded > MAX_DISCARDED
                || ((hasUnread || discarded > 0) && conversation.isFlushed() && !stream.stack.isClosing());
    }

    /** Gives up on a peer that lets neither data nor its end through. A lingering close has a deadline of its own. */
    void onTick(Conversation conversation, long now) {
        isFlushing &= !conversation.isFlushed();
        boolean waits = isOrphan ? !isLingering || stream.stack.isClosing() : isFlushing;
        long current = conversation.progress();
        if (!waits || current != progress) {
            progress = waits ? current : -1;
            progressAt = now;
        } else if (now - progressAt > Stream.SILENCE_LIMIT.toNanos()) {
            stream.abort("the peer has taken nothing for " + Stream.SILENCE_LIMIT.toSeconds() + " s");
        }
    }

    void releaseIfDone() {
        if (isClosed && !isLingering && !stream.isWired()) {
            recordLoss();
            stream.release();
        }
    }

    /** Leaves a loss for the stack to report when it closes, unless a lingering close is about to throw it. */
    private void recordLoss() {
        String loss = isLingering ? null : takeLoss();
        if (loss != null) {
            stream.stack.losses.add(loss);
        }
    }

    /** Describes, once, a loss of data that the program does not know of. */
    private @Nullable String takeLoss() {
        Conversation conversation = stream.conversation;
        if (isReported || stream.isWired() || conversation == null || !conversation.hasUndeliveredData()) {
            return null;
        }
        isReported = true;
        stream.stack.counters.increment("undelivered");
        return "SDP could not deliver all that was written to " + Addresses.format(stream.peerAddress()) + " ("
                + stream.cause() + ")";
    }
}
