package dev.verbena;

import dev.verbena.internal.Checks;
import dev.verbena.internal.connection.Endpoint;
import dev.verbena.internal.connection.Session;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Map;

/**
 * A reliable connection with blocking calls, made for virtual threads. Any number of threads may use it at once.
 *
 * <p>Messages are copied, so they can be any memory, and a sender waits for a receiver that lags. Reads and Writes are
 * not copied, and work on {@link Region}s. Waiting for a message has no deadline unless it is given one, and
 * keep-alives find a dead peer. Every other call ends by its own deadline, or that of the {@link ConnectionOptions}.
 *
 * <p>A message call that times out or is interrupted before its message has begun leaves the connection usable. Any
 * other that gives up ends the connection, and no byte lands in its memory after it has returned.
 */
public final class Connection implements AutoCloseable {
    private final Session session;
    private final Endpoint endpoint;

    Connection(Session session) {
        this.session = session;
        this.endpoint = session.endpoint;
    }

    /** Returns the two addresses, the peer's private data and the agreed Read depths. */
    public PeerInfo peer() {
        return session.peer;
    }

    /**
     * Returns the domain that it is in. That may be {@linkplain ConnectionOptions#withOwnDomain one of its own}, which closes with the
     * connection and the last region in it.
     */
    public ProtectionDomain domain() {
        return endpoint.queuePair.domain();
    }

    /** Returns what carries the data. */
    public DataPath path() {
        return endpoint.queuePair.path();
    }

    /** Returns the {@linkplain QueuePair#counters counters} of its queue pair, which count fragments and not messages. */
    public Map<String, Long> counters() {
        return endpoint.queuePair.counters();
    }

    /** Returns false once either side has ended the connection. Messages may still wait to be received. */
    public boolean isConnected() {
        return !endpoint.hasEnded();
    }

    public void send(MemorySegment message) throws RdmaException {
        send(message, 0, message.byteSize());
    }

    public void send(MemorySegment source, long offset, long length) throws RdmaException {
        send(source, offset, length, endpoint.settings.timeout);
    }

    /** Sends one message of less than 2 GiB. Returns once it is copied and on its way; {@link #flush} tells that it has arrived. */
    public void send(MemorySegment source, long offset, long length, Duration limit) throws RdmaException {
        Checks.range("segment", offset, length, source.byteSize());
        session.run("send to", () -> endpoint.sender.send(source, offset, length, limit));
    }

    /**
     * Waits until every message that was sent has reached the peer's buffers. If the device lacks {@link
     * Feature#ACKNOWLEDGED_COMPLETIONS} and the peer serves no Reads, it waits until they have left.
     *
     * @throws RdmaException if that is not known by the timeout, which ends the connection, or it has ended without them
     */
    public void flush() throws RdmaException {
        session.flush();
    }

    /** Receives one whole message. It waits without a deadline, unless {@link ConnectionOptions#withTimeout} has set one. */
    public long receive(MemorySegment target) throws RdmaException {
        return receive(target, endpoint.settings.idleTimeout);
    }

    /**
     * Receives one whole message.
     *
     * @return its length, or -1 once the peer has closed the connection and all its messages are taken
     * @throws RdmaException with {@link Reason#MESSAGE_TOO_LONG} if it does not fit, in which case it is kept
     */
    public long receive(MemorySegment target, Duration limit) throws RdmaException {
        return session.call("receive from", () -> endpoint.receiver.receive(target, limit));
    }

    /** Waits for a message, and returns what {@link #receive} would return, without taking it. */
    public long peekLength(Duration limit) throws RdmaException {
        return session.call("receive from", () -> endpoint.receiver.peekLength(limit));
    }

    /** Reads the peer's memory, and returns when the bytes have landed. The timeout applies to each 16 MiB. */
    public void read(RemoteRegion source, long sourceOffset, Region target, long targetOffset, long length)
            throws RdmaException {
        RemoteRegion range = source.slice(sourceOffset, length);
        Checks.range("region", targetOffset, length, target.length());
        session.run("read from", () -> endpoint.transfers.read(range, target, targetOffset));
    }

    /**
     * Writes to the peer's memory, and returns when the bytes have landed there. If the device lacks {@link
     * Feature#ACKNOWLEDGED_COMPLETIONS} and the peer serves no Reads, it returns when they have left. The timeout applies
     * to each 16 MiB.
     */
    public void write(Region source, long sourceOffset, RemoteRegion target, long targetOffset, long length)
            throws RdmaException {
        RemoteRegion range = target.slice(targetOffset, length);
        Checks.range("region", sourceOffset, length, source.length());
        session.run("write to", () -> endpoint.transfers.write(source, sourceOffset, range));
    }

    /** Adds to an aligned 64-bit word of the peer, and returns its former value. Needs {@link Feature#ATOMICS}. */
    public long fetchAndAdd(RemoteRegion target, long offset, long addend) throws RdmaException {
        return session.call("fetch and add at", () -> endpoint.transfers.fetchAndAdd(target, offset, addend));
    }

    /** Sets a word of the peer to {@code update} if it is {@code expected}, and returns its former value. */
    public long compareAndSwap(RemoteRegion target, long offset, long expected, long update) throws RdmaException {
        return session.call(
                "compare and swap at", () -> endpoint.transfers.compareAndSwap(target, offset, expected, update));
    }

    /** Allocates a region that closes with this connection, unless it is closed before. */
    public Region allocate(long length) throws RdmaException {
        return session.allocate(length);
    }

    /** Opens a whole region to this peer alone, until the grant or the connection is closed. */
    public Grant share(Region region, Access... access) throws RdmaException {
        return share(region, 0, region.length(), access);
    }

    /**
     * Opens part of a region to this peer alone, until the grant or the connection is closed.
     *
     * @throws UnsupportedFeatureException if an adapter could not keep the other peers of the domain out, which {@link
     *     ConnectionOptions#withOwnDomain} prevents
     */
    public Grant share(Region region, long offset, long length, Access... access) throws RdmaException {
        return session.share(region, offset, length, access);
    }

    /**
     * Waits, up to the timeout, until the messages that were sent have arrived and the peer has been told that they
     * were all. Then frees everything. Calls that are waiting in other threads fail. Safe to call twice, and from any
     * thread.
     *
     * @throws UncheckedIOException around an {@link RdmaException}, if messages may not have arrived and no earlier call has reported
     *     the failure. The connection is closed all the same. Call {@link #flush} first to get a checked exception
     */
    @Override
    public void close() {
        session.close();
    }

    /** Has this closed on another thread, which is the way to close it from a callback. Messages that do not arrive are logged. */
    public void closeLater() {
        session.closeLater();
    }

    /** Closes at once, so that the peer sees a failure and not the end of the messages. Those under way may be lost. */
    public void abort() {
        session.abort();
    }

    @Override
    public String toString() {
        return session.toString();
    }
}
