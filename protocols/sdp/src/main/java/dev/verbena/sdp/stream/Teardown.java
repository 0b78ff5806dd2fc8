package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import org.jspecify.annotations.Nullable;

/**
 * Closes a {@link SdpConnection}: delivers what was written, or has the loss reported to the writer. Guarded by the connection's lock.
 *
 * <p>A stream that nobody will read or write any more is an orphan, as in TCP. An orphan discards what arrives, and stays until its
 * data is with the peer. Then it resets the connection if it has discarded anything, and otherwise waits for the peer's end.
 */
final class Teardown {
    /** More than a peer can have buffered. One that sends more to an orphan is still writing, and may never read. */
    private static final int MAX_DISCARDED = 2 << 20;

    private final SdpConnection connection;
    boolean isClosed;
    boolean isOrphan;
    private boolean isLingering;

    /** Whether the stream must end in a reset, as TCP's does when it is closed with unread data. */
    private boolean hasUnread;

    private long discardedBefore;

    /** Whether the program knows that its data may not all arrive, from a call that failed or a reset of its own. */
    boolean isReported;

    /** Whether a delivery was waited for, and has not come about yet. */
    private boolean isFlushing;

    Teardown(SdpConnection connection) {
        this.connection = connection;
    }

    /** See {@link SdpStream#close}. */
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

    void closeAndReset() {
        close(true, false);
    }

    /** Closes without waiting. */
    private void close(boolean resets, boolean endsFirst) {
        if (isClosed) {
            return;
        }
        SdpProtocol protocol = connection.protocol;
        if (protocol == null || resets) {
            reset();
        } else if (connection.isRdmaReading) {
            // A Read cannot be taken back, and must not outlast the call whose buffer it fills.
            connection.abort("it was closed in the middle of a read");
        } else {
            orphan(protocol, endsFirst, false);
        }
        isClosed = true;
        connection.notifyWatchers();
        connection.advance();
        releaseIfDone();
    }

    /** Makes the stream an orphan, as the kernel does when a process ends. Calls that are under way keep their buffers until they return. */
    void abandon() {
        SdpProtocol protocol = connection.protocol;
        if (isClosed) {
            return;
        }
        if (protocol == null || hasLingerOfZero()) {
            reset();
        } else {
            // A connection that was never accepted has no options.
            orphan(protocol, false, connection.options == null);
            connection.notifyWatchers();
            connection.advance();
        }
    }

    /** Closes for a stack that closes. As when a process ends, only a linger of 0 is heeded. */
    void closeForStack() {
        close(connection.options == null || hasLingerOfZero(), false);
        // One that was lingering gets the limit of an orphan.
        connection.tasks.update();
    }

    private boolean hasLingerOfZero() {
        Socket options = connection.options;
        return options != null && SdpStream.lingerOf(options) == 0;
    }

    /**
     * Disconnects a closed stream, which cannot stay for the peer's end. An open one acknowledges what it has received, which the peer
     * would otherwise take for lost.
     */
    void prepareToHalt() {
        SdpProtocol protocol = connection.protocol;
        connection.progress();
        if (protocol != null && isClosed && protocol.sendBuffer.isFlushed()) {
            connection.abort("the process has ended");
        } else if (protocol != null) {
            protocol.acknowledge();
            connection.advance();
        }
    }

    /** Aborts with the program's knowledge. */
    private void reset() {
        isReported = true;
        // The abort message acknowledges what has arrived.
        connection.progress();
        connection.abort("this side has reset it");
    }

    private void orphan(SdpProtocol protocol, boolean endsFirst, boolean mustReset) {
        if (isOrphan) {
            return;
        }
        connection.progress();
        isOrphan = true;
        hasUnread = mustReset || protocol.receiveBuffer.available() > 0 || protocol.receiveBuffer.srcAvail != null;
        discardedBefore = protocol.discardedBytes;
        connection.runOrFail(protocol::discardInput);
        protocol.sendBuffer.shut(endsFirst || !hasUnread);
    }

    /** When the time runs out, the stack goes on with the data, as the kernel would. */
    private void linger(int seconds) throws SocketException {
        try {
            awaitDelivery(WaitMode.onASocket(seconds * 1000));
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
    boolean flush(WaitMode wait) {
        boolean isOver = hasLingerOfZero() || awaitDelivery(wait);
        recordLoss();
        return isOver;
    }

    private boolean awaitDelivery(WaitMode wait) {
        SdpProtocol protocol = connection.protocol;
        if (protocol == null) {
            return true;
        }
        long bytes = protocol.ring.written;
        protocol.sendBuffer.flushed = bytes;
        connection.advance();
        isFlushing = true;
        try {
            return connection.awaitEvenIfClosed(() -> protocol.sendBuffer.hasDelivered(bytes), wait);
        } catch (IOException interrupted) {
            return false;
        }
    }

    /** Returns whether an orphan has no more reason to put off its reset. */
    boolean mustReset(SdpProtocol protocol) {
        if (!isOrphan) {
            return false;
        }
        long discarded = protocol.discardedBytes - discardedBefore;
        // A stack that closes resets last of all, since the peer may be one of its own, with data still to deliver.
        return discarded > MAX_DISCARDED
                || ((hasUnread || discarded > 0) && protocol.sendBuffer.isFlushed() && !connection.stack.isClosing);
    }

    /** Returns whether the peer must keep making progress. A lingering close has a deadline of its own. */
    boolean awaitsPeer(SdpProtocol protocol) {
        isFlushing &= !protocol.sendBuffer.isFlushed();
        return isOrphan ? !isLingering || connection.stack.isClosing : isFlushing;
    }

    void releaseIfDone() {
        if (isClosed && !isLingering && !connection.isQpAlive()) {
            recordLoss();
            connection.stack.connections.remove(connection);
            SdpProtocol protocol = connection.protocol;
            if (protocol != null) {
                protocol.discardInput();
            }
            connection.qp.freeMemory();
        }
    }

    /** Leaves a loss for the stack to report when it closes, unless a lingering close is about to throw it. */
    private void recordLoss() {
        String loss = isLingering ? null : takeLoss();
        if (loss != null) {
            connection.stack.shutdown.addLoss(loss);
        }
    }

    /** Describes, once, a loss of data that the program does not know of. */
    private @Nullable String takeLoss() {
        SdpProtocol protocol = connection.protocol;
        if (isReported || connection.isQpAlive() || protocol == null || !protocol.sendBuffer.hasUndeliveredData()) {
            return null;
        }
        isReported = true;
        connection.stack.counters.increment("undelivered");
        return "SDP could not deliver all that was written to " + Addresses.format(connection.handshake.peer) + " ("
                + requireNonNull(connection.ended).message() + ")";
    }
}
