package dev.verbena.testkit.sim;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.NotYetConnectedException;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * One end of a TCP connection. Every byte of a simulation passes through {@link #write}.
 *
 * <p>Where systems differ it takes the harsher course: a reset destroys all that was not read yet.
 *
 * <p>A test that plays the peer uses it as a non-blocking socket channel, and waits with {@link SimulatedWorld#runUntil}.
 * The transfer limit applies only to devices.
 */
public final class TcpEndpoint implements ByteChannel {
    final InetSocketAddress local;
    final InetSocketAddress remote;

    /** Runs whenever this socket may have become readable or writable. */
    Runnable onChange = () -> {};

    int unread;

    private final Fabric fabric;
    private final ArrayDeque<ByteBuffer> arrived = new ArrayDeque<>();
    private int inFlight;
    private @Nullable TcpEndpoint peer;
    private State state = State.CONNECTING;
    private boolean inputEnded;
    private boolean outputEnded;

    TcpEndpoint(Fabric fabric, InetSocketAddress local, InetSocketAddress remote) {
        this.fabric = fabric;
        this.local = local;
        this.remote = remote;
    }

    public InetSocketAddress localAddress() {
        return local;
    }

    private void tellBothEnds() {
        onChange.run();
        if (peer != null) {
            peer.onChange.run();
        }
    }

    private void endInput() {
        inputEnded = true;
        onChange.run();
    }

    /** Completes the connection, and returns its other end. */
    TcpEndpoint establish() {
        TcpEndpoint other = new TcpEndpoint(fabric, /* local= */ remote, /* remote= */ local);
        other.peer = this;
        other.enter(State.OPEN);
        peer = other;
        enter(State.OPEN);
        return other;
    }

    void refuse() {
        enter(State.REFUSED);
    }

    void timeOut() {
        fabric.links.withdraw(this);
        enter(State.TIMED_OUT);
    }

    void reset() {
        if (state == State.OPEN) {
            fabric.links.withdraw(this);
            enter(State.RESET);
        }
    }

    public boolean finishConnect() throws IOException {
        if (state == State.CONNECTING) {
            return false;
        }
        // A reset comes after the handshake, so it is for the first read or write to report.
        if (state != State.RESET) {
            requireConnected();
        }
        return true;
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        requireConnected();
        if (unread == 0) {
            return inputEnded ? -1 : 0;
        }
        int count = Math.min(unread, target.remaining());
        for (int left = count, step; left > 0; left -= step) {
            ByteBuffer chunk = arrived.getFirst();
            step = Math.min(left, chunk.remaining());
            target.put(chunk.slice(chunk.position(), step));
            if (!chunk.position(chunk.position() + step).hasRemaining()) {
                arrived.removeFirst();
            }
        }
        unread -= count;
        tellBothEnds();
        fabric.recordChanges(count);
        return count;
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
        TcpEndpoint other = requireConnected();
        if (outputEnded) {
            throw new SocketException("Broken pipe");
        }
        byte[] chunk = new byte[Math.min(source.remaining(), room())];
        if (chunk.length == 0) {
            return 0;
        }
        source.get(chunk);
        inFlight += chunk.length;
        fabric.timeline.record(local, chunk);
        fabric.recordChanges(chunk.length);
        fabric.links.carry(this, () -> deliver(chunk, other));
        return chunk.length;
    }

    private void deliver(byte[] chunk, TcpEndpoint other) {
        inFlight -= chunk.length;
        tellBothEnds();
        if (other.state == State.OPEN) {
            other.arrived.add(ByteBuffer.wrap(chunk));
            other.unread += chunk.length;
        } else {
            // Only the answer to these bytes tells this end that the other is gone.
            outputEnded = true;
        }
    }

    /** Returns how many bytes a write would take. */
    int room() {
        return fabric.options.bufferSize() - inFlight - (peer == null ? 0 : peer.unread);
    }

    public void shutdownOutput() throws IOException {
        TcpEndpoint other = requireConnected();
        fabric.links.carry(this, other::endInput);
        fabric.timeline.record(local, -1);
        outputEnded = true;
        onChange.run();
        fabric.recordChanges(1);
    }

    @Override
    public void close() {
        close(false);
    }

    /** As in TCP, unread bytes make it a reset too. */
    public void close(boolean reset) {
        TcpEndpoint other = peer;
        if (state == State.CONNECTING) {
            fabric.links.withdraw(this);
        } else if (state == State.OPEN && other != null) {
            fabric.links.carry(this, reset || unread > 0 ? other::reset : other::endInput);
        }
        enter(State.CLOSED);
    }

    @Override
    public boolean isOpen() {
        return state != State.CLOSED;
    }

    boolean hasFailed() {
        return state == State.REFUSED || state == State.RESET || state == State.TIMED_OUT;
    }

    public boolean isReadable() {
        return hasFailed() || (state == State.OPEN && (unread > 0 || inputEnded));
    }

    public boolean isWritable() {
        return hasFailed() || (state == State.OPEN && (outputEnded || room() > 0));
    }

    private void enter(State next) {
        if (state != State.CLOSED) {
            state = next;
            arrived.clear();
            unread = 0;
            tellBothEnds();
            if (next == State.OPEN) {
                fabric.links.socketsBeside(this).add(this);
            } else {
                fabric.links.socketsBeside(this).remove(this);
            }
            fabric.timeline.record(local, next.name().hashCode());
            fabric.recordChanges(1);
        }
    }

    private TcpEndpoint requireConnected() throws IOException {
        switch (state) {
            case REFUSED -> throw new ConnectException("Connection refused");
            case RESET -> throw new SocketException("Connection reset");
            case TIMED_OUT -> throw new SocketException("Connection timed out");
            case CLOSED -> throw new ClosedChannelException();
            case CONNECTING, OPEN -> {}
        }
        if (peer == null) {
            throw new NotYetConnectedException();
        }
        return peer;
    }

    private enum State {
        CONNECTING,
        OPEN,
        REFUSED,
        RESET,
        TIMED_OUT,
        CLOSED
    }
}
