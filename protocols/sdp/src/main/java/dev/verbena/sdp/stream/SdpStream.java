package dev.verbena.sdp.stream;

import dev.verbena.Failure;
import dev.verbena.Reason;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * The calls that a socket makes on its {@link SdpConnection}. Thread-safe.
 *
 * <p>A read or a write first takes the lock of its direction, and then the connection's. A thread that waits releases only the latter.
 */
public final class SdpStream extends SocketStream {
    /**
     * How long a peer may keep a connect, a Hello or HelloAck, or the last bytes waiting. After a cut of 60 s, TCP's back-off can
     * put off the next retransmission until 125 s.
     */
    static final Duration PEER_TIMEOUT = Duration.ofMinutes(3);

    private final SdpConnection connection;
    private final StreamReader reader;
    private final StreamWriter writer;

    SdpStream(SdpConnection connection) {
        super(connection.worker, connection.watchers);
        this.connection = connection;
        reader = new StreamReader(connection);
        writer = new StreamWriter(connection);
    }

    boolean isConnecting() {
        return connection.isQpAlive() && connection.protocol == null;
    }

    @Override
    public boolean hasFailedToConnect() {
        return !connection.isQpAlive() && connection.protocol == null;
    }

    @Override
    public InetSocketAddress localAddress() {
        return connection.handshake.local;
    }

    @Override
    public InetSocketAddress peerAddress() {
        return connection.handshake.peer;
    }

    @Override
    public SdpStream useOptionsOf(Socket keeper) {
        connection.run(() -> {
            connection.options = keeper;
            connection.tasks.update();
        });
        return this;
    }

    @Override
    public boolean finishConnect(WaitMode wait) throws IOException {
        connection.monitor.enter();
        try {
            boolean settled = connection.await(() -> connection.protocol != null, wait);
            if (connection.protocol != null || (!settled && !wait.blocks())) {
                return settled;
            }
            Failure failure = connection.ended;
            if (failure == null || (failure.reason() == Reason.UNREACHABLE && wait.millis() > 0)) {
                throw new SocketTimeoutException("Connect timed out");
            }
            throw SdpStack.toSocketException(failure);
        } finally {
            connection.monitor.exit();
            ProcessExit.holdIfExiting();
        }
    }

    @Override
    public int read(ByteBuffer into, WaitMode wait) throws IOException {
        try {
            return reader.read(into, wait);
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    @Override
    protected int readBuffered(ByteBuffer into) {
        return connection.call(() -> {
            SdpProtocol protocol = connection.protocol;
            int count = protocol == null || connection.teardown.isClosed ? 0 : protocol.receiveBuffer.take(into);
            connection.advance();
            return count;
        });
    }

    @Override
    public int write(ByteBuffer from, WaitMode wait) throws IOException {
        try {
            int count = writer.write(from, wait);
            if (wait.blocks()) {
                ProcessExit.flushIfExiting(connection, wait);
            }
            return count;
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    /** Short buffers share a message, and all leave together. */
    @Override
    public long gather(List<ByteBuffer> buffers, WaitMode wait, BooleanSupplier isEndedHere) throws IOException {
        if (buffers.size() == 1) {
            return super.gather(buffers, wait, isEndedHere);
        }
        writer.beginGather();
        try {
            return super.gather(buffers, wait, isEndedHere);
        } finally {
            writer.endGather();
        }
    }

    @Override
    public void onWriteCutShort() {
        connection.run(() -> connection.teardown.isReported = true);
    }

    @Override
    public int available() {
        return connection.call(() -> {
            connection.progress();
            SdpProtocol protocol = connection.protocol;
            if (protocol == null || connection.teardown.isClosed) {
                return 0;
            }
            // Whoever asks expects all that was written to show in the end.
            if (!connection.isRdmaReading && connection.isQpAlive()) {
                protocol.declineSrcAvail();
                connection.advance();
            }
            return protocol.receiveBuffer.available();
        });
    }

    @Override
    public void shutdownInput() {
        change(SdpProtocol::discardInput);
    }

    @Override
    public void shutdownOutput() {
        change(protocol -> protocol.sendBuffer.shut(true));
        ProcessExit.flushIfExiting(connection, WaitMode.UNINTERRUPTIBLY);
    }

    private void change(Consumer<SdpProtocol> change) {
        connection.run(() -> {
            if (!connection.hasNoOwner()) {
                connection.runOrFail(() -> change.accept(connection.protocol()));
                connection.advance();
                connection.notifyWatchers();
            }
        });
    }

    @Override
    public void close(int lingerSeconds, boolean endsFirst) throws SocketException {
        connection.monitor.enter();
        try {
            connection.teardown.close(lingerSeconds, endsFirst);
        } finally {
            connection.monitor.exit();
            // Any other close is quick, and may be part of an interrupt or of a selector's work.
            if (lingerSeconds > 0) {
                ProcessExit.holdIfExiting();
            }
        }
        ProcessExit.flushIfExiting(connection, WaitMode.UNINTERRUPTIBLY);
    }

    @Override
    public void reset() {
        connection.run(connection.teardown::closeAndReset);
    }

    /** Resets without waiting for the lock, as a worker's task must. */
    void resetLater() {
        connection.tasks.execute(connection.teardown::closeAndReset);
    }

    @Override
    public int readyOperations() {
        connection.monitor.enter();
        try {
            connection.tasks.pollForWatchers();
            SdpProtocol protocol = connection.protocol;
            boolean hasEnded = !connection.isQpAlive();
            if (protocol == null) {
                return hasEnded ? SelectionKey.OP_CONNECT : 0;
            }
            boolean writable = hasEnded || StreamWriter.hasRoom(protocol, Integer.MAX_VALUE);
            return SelectionKey.OP_CONNECT
                    | (hasEnded || StreamReader.isReadable(protocol) ? SelectionKey.OP_READ : 0)
                    | (writable ? SelectionKey.OP_WRITE : 0);
        } finally {
            connection.monitor.exit();
        }
    }
}
