package dev.verbena;

import static java.util.Objects.requireNonNullElse;

import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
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
    private static final int FIRST_SWEEP = 16;

    private final Endpoint endpoint;
    private final OrderlyClose shutdown;
    private final Device device;
    private final Duration timeout;
    private final Duration idleTimeout;
    private final PeerInfo peer;

    // Guarded by the endpoint's monitor.
    private final List<Region> regions = new ArrayList<>(0);
    private int sweepAt = FIRST_SWEEP;
    private boolean closing;

    /** Whether the program has been told of the failure, or has asked for it. */
    private boolean failureKnown;

    Connection(Endpoint endpoint, ConnectionOptions options, PeerInfo connected) throws RdmaException {
        this.endpoint = endpoint;
        this.shutdown = new OrderlyClose(endpoint, options.raw);
        this.device = endpoint.queuePair.device;
        this.timeout = options.timeout;
        this.idleTimeout = options.idleTimeout;
        if (options.raw) {
            peer = connected;
            return;
        }
        ConnectionPrivateData greeting = ConnectionPrivateData.decode(connected.privateData());
        if (greeting == null) {
            throw new RdmaException(
                    Reason.PROTOCOL_ERROR,
                    requireNonNullElse(
                            ConnectionPrivateData.versionMismatch(connected.privateData()),
                            connected
                                    + " does not speak Verbena's flow control; connect with ConnectionOptions.raw()"));
        }
        endpoint.sender.onPrivateData(greeting);
        endpoint.readFence.onPrivateData(greeting);
        peer = greeting.strip(connected);
        // Leaving the monitor arms the completion queue.
        endpoint.monitor.enter();
        endpoint.monitor.exit();
    }

    static Connection connect(Device device, InetSocketAddress peer, ConnectionOptions options) throws RdmaException {
        options.requireRoomForFlowControl(
                device,
                options.parameters.serviceId().isPresent()
                        ? Limit.SERVICE_ID_PRIVATE_DATA
                        : Limit.CONNECT_PRIVATE_DATA);
        Endpoint endpoint = Endpoint.open(device, options, device.createEventQueue());
        try {
            PeerInfo connected = device.connectionManager()
                    .connect(endpoint.queuePair, peer, options.wireParameters(endpoint.readFence.offered()));
            Connection connection = new Connection(endpoint, options, connected);
            KeepAlive keepAlive = endpoint.keepAlive;
            if (keepAlive != null) {
                connection.run("connect to", keepAlive::onConnected);
            }
            connection.leaveToCaller();
            return connection;
        } catch (RdmaException | RuntimeException e) {
            endpoint.close();
            throw e;
        }
    }

    /** Makes closing this the duty of whoever is calling, as far as the guard is concerned. The queue pair stands for it. */
    void leaveToCaller() {
        endpoint.queuePair.createdAt = device.guard().siteIfOn();
        device.connections.add(this);
    }

    /** Returns the two addresses, the peer's private data and the agreed Read depths. */
    public PeerInfo peer() {
        return peer;
    }

    /**
     * Returns the domain that it is in. That may be {@linkplain ConnectionOptions#withOwnDomain one of its own}, which closes with the
     * connection and the last region in it.
     */
    public ProtectionDomain domain() {
        return endpoint.queuePair.domain();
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
        send(message, 0, message.byteSize(), timeout);
    }

    public void send(MemorySegment source, long offset, long length) throws RdmaException {
        send(source, offset, length, timeout);
    }

    /** Sends one message of less than 2 GiB. Returns once it is copied and on its way; {@link #flush} tells that it has arrived. */
    public void send(MemorySegment source, long offset, long length, Duration limit) throws RdmaException {
        Checks.range("segment", offset, length, source.byteSize());
        long deadline = device.waiting.deadlineAfter(limit);
        run("send to", () -> endpoint.sender.send(source, offset, length, deadline));
    }

    /**
     * Waits until every message that was sent has reached the peer's buffers. If the device lacks {@link
     * Feature#ACKNOWLEDGED_COMPLETIONS} and the peer serves no Reads, it waits until they have left.
     *
     * @throws RdmaException if that is not known by the timeout, which ends the connection, or it has ended without them
     */
    public void flush() throws RdmaException {
        run("flush to", () -> {
            if (endpoint.isAborted()) {
                throw endpoint.error();
            }
            shutdown.flush(timeout);
        });
    }

    /** Receives one whole message. It waits without a deadline, unless {@link ConnectionOptions#withTimeout} has set one. */
    public long receive(MemorySegment target) throws RdmaException {
        return receive(target, idleTimeout);
    }

    /**
     * Receives one whole message.
     *
     * @return its length, or -1 once the peer has closed the connection and all its messages are taken
     * @throws RdmaException with {@link Reason#MESSAGE_TOO_LONG} if it does not fit, in which case it is kept
     */
    public long receive(MemorySegment target, Duration limit) throws RdmaException {
        long deadline = device.waiting.deadlineAfter(limit);
        return call("receive from", () -> endpoint.receiver.receive(target, deadline));
    }

    /** Waits for a message, and returns what {@link #receive} would return, without taking it. */
    public long peekLength(Duration limit) throws RdmaException {
        long deadline = device.waiting.deadlineAfter(limit);
        return call("receive from", () -> endpoint.receiver.peekLength(deadline));
    }

    /** Reads the peer's memory, and returns when the bytes have landed. The timeout applies to each 16 MiB. */
    public void read(RemoteRegion source, long sourceOffset, Region target, long targetOffset, long length)
            throws RdmaException {
        RemoteRegion range = source.slice(sourceOffset, length);
        Checks.range("region", targetOffset, length, target.length());
        transfer(
                "read from",
                target,
                targetOffset,
                length,
                (region, at) -> endpoint.transfers.read(range, region, at, timeout));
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
        transfer(
                "write to",
                source,
                sourceOffset,
                length,
                (region, at) -> endpoint.transfers.write(region, at, range, timeout));
    }

    private void transfer(String operation, Region local, long offset, long length, ConnectionDomain.Transfer transfer)
            throws RdmaException {
        run(operation, () -> {
            // A domain of its own has closed with the connection.
            if (endpoint.isAborted()) {
                throw endpoint.error();
            }
            endpoint.protection.transfer(local, offset, length, transfer);
        });
    }

    /** Adds to an aligned 64-bit word of the peer, and returns its former value. Needs {@link Feature#ATOMICS}. */
    public long fetchAndAdd(RemoteRegion target, long offset, long addend) throws RdmaException {
        return call("fetch and add at", () -> endpoint.transfers.fetchAndAdd(target, offset, addend, timeout));
    }

    /** Sets a word of the peer to {@code update} if it is {@code expected}, and returns its former value. */
    public long compareAndSwap(RemoteRegion target, long offset, long expected, long update) throws RdmaException {
        return call(
                "compare and swap at",
                () -> endpoint.transfers.compareAndSwap(target, offset, expected, update, timeout));
    }

    /** Allocates a region that closes with this connection, unless it is closed before. */
    public Region allocate(long length) throws RdmaException {
        Region region;
        try {
            // It closes with the connection, so only that can leak.
            region = device.guard().createOwn(() -> domain().allocate(length));
        } catch (IllegalStateException e) {
            if (endpoint.isAborted() && !device.isClosed()) {
                throw new RdmaException("allocate for " + peer, Endpoint.CLOSED);
            }
            throw e;
        }
        endpoint.monitor.enter();
        try {
            if (endpoint.isAborted()) {
                region.closeNow();
                throw new RdmaException("allocate for " + peer, endpoint.failure());
            }
            if (regions.size() >= sweepAt) {
                regions.removeIf(Region::isClosed);
                sweepAt = Math.max(FIRST_SWEEP, 2 * regions.size());
            }
            regions.add(region);
            return region;
        } finally {
            endpoint.monitor.exit();
        }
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
        try {
            region.requireOpenOn(device);
            return region.shareWith(endpoint.queuePair, true, offset, length, access);
        } catch (IllegalStateException e) {
            if (endpoint.isAborted()) {
                throw new RdmaException("share with " + peer, Endpoint.CLOSED);
            }
            throw e;
        }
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
        device.guard().closing(this);
        endpoint.monitor.enter();
        try {
            if (closing) {
                awaitOtherClose();
            } else {
                closing = true;
                closeInOrder();
            }
        } finally {
            endpoint.monitor.exit();
        }
    }

    private void closeInOrder() {
        try {
            attempt("deliver the last messages to", () -> {
                shutdown.close(timeout);
                return 0;
            });
        } catch (RdmaException e) {
            if (!failureKnown && hasUnconfirmedMessages()) {
                throw new UncheckedIOException(e.getMessage(), e);
            }
        } finally {
            release();
        }
    }

    private void awaitOtherClose() {
        try {
            endpoint.monitor.await(endpoint::isAborted, device.waiting.deadlineAfter(WaitStrategy.FOREVER));
        } catch (RdmaException closedOrInterrupted) {
            // The first caller finishes it.
        }
    }

    private boolean hasUnconfirmedMessages() {
        return !endpoint.sender.haveArrived(endpoint.sender.fragmentsSent());
    }

    /** Returns whether messages may yet be lost without the program knowing. */
    boolean owesMessages() {
        endpoint.monitor.enter();
        try {
            return !failureKnown && hasUnconfirmedMessages();
        } finally {
            endpoint.monitor.exit();
        }
    }

    /** Has this closed on another thread, which is the way to close it from a callback. Messages that do not arrive are logged. */
    public void closeLater() {
        endpoint.markClosing();
        device.waiting.scheduler.start("verbena-close", () -> {
            try {
                close();
            } catch (UncheckedIOException e) {
                Log.warn(String.valueOf(e.getMessage()));
            }
        });
    }

    /** Closes at once, so that the peer sees a failure and not the end of the messages. Those under way may be lost. */
    public void abort() {
        device.guard().closing(this);
        endpoint.monitor.enter();
        try {
            failureKnown = true;
            endpoint.abort(Endpoint.CLOSED);
            release();
        } finally {
            endpoint.monitor.exit();
        }
    }

    /** Ends it without a close fragment. Its regions stay, since a handler may be using them. */
    void cutOff(Failure cause) {
        endpoint.monitor.enter();
        try {
            endpoint.cutOff(cause);
        } finally {
            endpoint.monitor.exit();
        }
    }

    private void release() {
        endpoint.close();
        regions.forEach(Connection::closeUnlessBusy);
        regions.clear();
        device.connections.remove(this);
    }

    private static void closeUnlessBusy(Region region) {
        try {
            region.closeNow();
        } catch (IllegalStateException e) {
            Log.warn("a region outlives its connection, because another connection is using it", e);
        }
    }

    private void run(String operation, Action action) throws RdmaException {
        call(operation, () -> {
            action.run();
            return 0;
        });
    }

    /** Runs a call of the program's under the monitor. */
    private long call(String operation, Call call) throws RdmaException {
        device.guard().blocking("a call on a Connection");
        endpoint.monitor.enter();
        try {
            return attempt(operation, call);
        } catch (RdmaException e) {
            failureKnown |= !closing && endpoint.hasEnded() && (endpoint.isAborted() || isEndOf(e));
            throw e;
        } finally {
            endpoint.monitor.exit();
        }
    }

    /** Tells the end of the connection from a failure of the call alone, such as a buffer that is too short. */
    private boolean isEndOf(RdmaException e) {
        return e.failure().equals(endpoint.failure());
    }

    /** Has any failure name the operation and the peer. */
    private long attempt(String operation, Call call) throws RdmaException {
        try {
            return call.run();
        } catch (RdmaException e) {
            throw new RdmaException(operation + ' ' + peer, e.failure());
        } catch (IllegalStateException e) {
            if (device.isClosed()) {
                throw new RdmaException(operation + ' ' + peer, new Failure(Reason.CLOSED, device + " is closed"));
            }
            throw e;
        }
    }

    @Override
    public String toString() {
        return "connection to " + peer;
    }

    private interface Action {
        void run() throws RdmaException;
    }

    private interface Call {
        long run() throws RdmaException;
    }
}
