package dev.verbena;

import dev.verbena.internal.Checks;
import dev.verbena.internal.connection.Endpoint;
import dev.verbena.internal.connection.Session;
import dev.verbena.internal.connection.Transfers;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A reliable connection with blocking calls, made for virtual threads. Any number of threads may use it at once.
 *
 * <p>Messages are copied, so they can be any memory, and a sender waits for a receiver that lags. Reads and Writes are
 * not copied, and work on {@link Region}s. Waiting for a message has no deadline unless it is given one, and
 * keep-alives find a dead peer. Every other call ends by its own deadline, or that of the {@link ConnectionOptions}.
 *
 * <p>Cancelling a call leaves the connection to the other threads. A {@code send} that times out or is interrupted has delivered
 * nothing, and such a {@code receive} has taken nothing. A Read, a Write or an atomic cannot be taken back once it is posted, so an interrupt
 * takes effect when the 16 MiB in flight have landed. No byte lands in a call's memory after it has returned.
 */
public final class Connection implements AutoCloseable {
    private final Session session;
    private final Endpoint endpoint;
    private final Transfers transfers;

    Connection(Session session) {
        this.session = session;
        this.endpoint = session.endpoint;
        this.transfers = endpoint.transfers;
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

    public void send(byte[] message) throws RdmaException {
        send(MemorySegment.ofArray(message));
    }

    public void send(byte[] source, int offset, int length) throws RdmaException {
        send(MemorySegment.ofArray(source), offset, length);
    }

    /** Sends the remaining bytes as one message, and moves the position past them. */
    public void send(ByteBuffer message) throws RdmaException {
        send(message, endpoint.settings.timeout);
    }

    /** Sends the remaining bytes as one message, and moves the position past them. If it throws, the position stays. */
    public void send(ByteBuffer message, Duration limit) throws RdmaException {
        send(MemorySegment.ofBuffer(message), 0, message.remaining(), limit);
        message.position(message.limit());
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
     * Waits until every message that was sent has reached the peer's buffers, and every {@link Transfer} is done. If the device lacks {@link
     * Feature#ACKNOWLEDGED_COMPLETIONS} and the peer serves no Reads, it waits until they have left.
     *
     * @throws RdmaException if that is not known by the timeout, which ends the connection, or it has ended without them
     */
    public void flush() throws RdmaException {
        session.flush();
    }

    /** Receives a message of any length up to 64 MiB. It waits without a deadline, unless {@link ConnectionOptions#withTimeout} has set one. */
    public byte @Nullable [] receive() throws RdmaException {
        return receive(endpoint.settings.idleTimeout);
    }

    /**
     * Receives one whole message into a new array.
     *
     * @return null once the peer has closed the connection and all its messages are taken
     * @throws RdmaException with {@link Reason#MESSAGE_TOO_LONG} if it is longer than 64 MiB, or {@link Reason#OUT_OF_RESOURCES} if the heap has no
     *     room for it. The message is kept for a call with a buffer
     */
    public byte @Nullable [] receive(Duration limit) throws RdmaException {
        return session.<byte @Nullable []>get("receive from", () -> endpoint.receiver.receive(limit));
    }

    /** Receives one whole message into the start of an array, as {@link #receive(MemorySegment)} does. */
    public int receive(byte[] target) throws RdmaException {
        return (int) receive(MemorySegment.ofArray(target));
    }

    /** Receives one whole message at the position, and moves that past it, as {@link #receive(MemorySegment)} does. */
    public int receive(ByteBuffer target) throws RdmaException {
        return receive(target, endpoint.settings.idleTimeout);
    }

    /** Receives one whole message at the position, and moves that past it, as {@link #receive(MemorySegment, Duration)} does. */
    public int receive(ByteBuffer target, Duration limit) throws RdmaException {
        int length = (int) receive(MemorySegment.ofBuffer(target), limit);
        target.position(target.position() + Math.max(length, 0));
        return length;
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

    /** Waits for a message and returns its length, or -1 at the end, without taking it. A long message's sender may yet give it up. */
    public long peekLength(Duration limit) throws RdmaException {
        return session.call("receive from", () -> endpoint.receiver.peekLength(limit));
    }

    /** Reads the peer's memory, and returns when the bytes have landed. The timeout applies to each 16 MiB. */
    public void read(RemoteRegion source, long sourceOffset, Region target, long targetOffset, long length)
            throws RdmaException {
        RemoteRegion range = source.slice(sourceOffset, length);
        Checks.range("region", targetOffset, length, target.length());
        session.run("read from", () -> transfers.run(transfers.reading(range), target, targetOffset, length));
    }

    /** Starts a {@link #read}, and returns without waiting for it. It waits for room while 16 transfers, or parts of 16 MiB, are in flight. */
    public Transfer startRead(RemoteRegion source, long sourceOffset, Region target, long targetOffset, long length)
            throws RdmaException {
        return start("read from", transfers.reading(source.slice(sourceOffset, length)), target, targetOffset, length);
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
        session.run("write to", () -> transfers.run(transfers.writing(range), source, sourceOffset, length));
    }

    /** Starts a {@link #write}, and returns without waiting for it. It waits for room while 16 transfers, or parts of 16 MiB, are in flight. */
    public Transfer startWrite(Region source, long sourceOffset, RemoteRegion target, long targetOffset, long length)
            throws RdmaException {
        return start("write to", transfers.writing(target.slice(targetOffset, length)), source, sourceOffset, length);
    }

    private Transfer start(String name, Transfers.Operation operation, Region local, long offset, long length)
            throws RdmaException {
        Checks.range("region", offset, length, local.length());
        return new Transfer(session, name, session.get(name, () -> transfers.start(operation, local, offset, length)));
    }

    /** Adds to an aligned 64-bit word of the peer, and returns its former value. Needs {@link Feature#ATOMICS}. */
    public long fetchAndAdd(RemoteRegion target, long offset, long addend) throws RdmaException {
        return session.call("fetch and add at", () -> transfers.fetchAndAdd(target, offset, addend));
    }

    /** Sets a word of the peer to {@code update} if it is {@code expected}, and returns its former value. */
    public long compareAndSwap(RemoteRegion target, long offset, long expected, long update) throws RdmaException {
        return session.call("compare and swap at", () -> transfers.compareAndSwap(target, offset, expected, update));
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
     * Waits, up to the timeout, until the messages that were sent and the transfers that were started have arrived, and the peer has been told that they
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
