package dev.verbena.sdp.stream;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.common.Counters;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** The connections and listeners of one device. Thread-safe. It has no thread: each of them runs on one of the device's workers. */
public final class SdpStack implements AutoCloseable {
    private static final int FIRST_PORT = 32_768;
    private static final int PORTS = 28_000;

    public final Device device;
    final ProtectionDomain domain;
    private final Predicate<? super ConnectRequest> filter;
    final SharedBuffers buffers;
    final SocketClock clock;
    final StackShutdown shutdown;
    final Counters counters = new Counters(
            "bytes_sent",
            "bytes_received",
            "bytes_sent_without_copy",
            "bytes_received_without_copy",
            "connections_made",
            "connections_accepted",
            "connections_refused",
            "resets",
            "undelivered",
            "malformed",
            "resizes",
            "buffers_refused",
            "advertisements_declined",
            "advertisements_cancelled",
            "keep_alives");

    // The monitor of each may be taken under a connection's lock.
    final Set<SdpConnection> connections = Collections.synchronizedSet(new LinkedHashSet<>());
    final Set<SdpListener> listeners = Collections.synchronizedSet(new LinkedHashSet<>());

    private long lastPort;
    volatile boolean isClosing;

    /**
     * Starts a stack, which closes before its device does.
     *
     * @param ownsDevice whether the end of the process closes the device too
     * @param filter says which requests the ports take
     */
    public SdpStack(Device device, boolean ownsDevice, Predicate<? super ConnectRequest> filter) throws RdmaException {
        this.device = device;
        this.filter = filter;
        lastPort = device.nanoTime();
        long bufferLimit = SharedBuffers.configuredLimit();
        domain = device.createProtectionDomain();
        buffers = new SharedBuffers(domain, bufferLimit, counters);
        clock = new SocketClock(device.worker(0), SocketClock::measureStops, () -> {
            List.copyOf(connections).forEach(connection -> connection.monitor.wakeUp());
            List.copyOf(listeners).forEach(SdpListener::signalAll);
        });
        shutdown = new StackShutdown(this, ownsDevice);
    }

    public boolean isIwarp() {
        return device.info().transport().equals("iWARP");
    }

    /** Starts to connect, for up to so many milliseconds, or {@link SdpStream#PEER_TIMEOUT} if that is 0. */
    public SdpStream connect(InetSocketAddress peer, int millis) throws IOException {

        Duration timeout = millis == 0 ? SdpStream.PEER_TIMEOUT : Duration.ofMillis(millis);
        return asSocketCall(() -> {
            InetAddress from = device.connectionManager().resolve(peer).localAddress();
            return open(new Handshake(device, new InetSocketAddress(from, nextPort()), peer, timeout), () -> {});
        });
    }

    public SdpListener listen(InetSocketAddress local, int backlog) throws IOException {
        return listen(local, backlog, _ -> true);
    }

    /** {@code admits} adds to the stack's filter. It runs on a worker. */
    public SdpListener listen(InetSocketAddress local, int backlog, Predicate<ConnectRequest> admits)
            throws IOException {
        return asSocketCall(() -> {
            synchronized (listeners) {
                requireOpen();
                SdpListener listener = new SdpListener(this, local, backlog, admits.and(filter));
                listeners.add(listener);
                return listener;
            }
        });
    }

    SdpStream open(Handshake handshake, Runnable onHandshakeDone) throws IOException {
        requireOpen();
        SdpConnection connection = new SdpConnection(this, handshake, onHandshakeDone);
        connections.add(connection);
        SdpStream stream = new SdpStream(connection);
        // A close that began meanwhile may have missed it.
        if (isClosing) {
            stream.resetLater();
        }
        return stream;
    }

    private void requireOpen() throws SocketException {
        if (isClosing) {
            throw new SocketException("SDP is closed on this device");
        }
    }

    private static <T> T asSocketCall(IoSupplier<T> call) throws IOException {
        try {
            return ProcessExit.holdAfter(call);
        } catch (RdmaException e) {
            throw toSocketException(e.failure());
        } catch (LimitExceededException | IllegalStateException e) {
            throw new SocketException(e.getMessage(), e);
        }
    }

    static SocketException toSocketException(Failure failure) {
        return switch (failure.reason()) {
            case ADDRESS_UNAVAILABLE -> new BindException(failure.message());
            case NO_ROUTE -> new NoRouteToHostException(failure.message());
            case REFUSED, REJECTED -> new ConnectException("Connection refused (" + failure.message() + ")");
            case UNREACHABLE -> new ConnectException("Connection timed out (" + failure.message() + ")");
            case CONNECTION_LOST, PROTOCOL_ERROR, DISCONNECTED -> new ConnectException(failure.message());
            default -> new SocketException(failure.message());
        };
    }

    public Map<String, Long> counters() {
        Map<String, Long> all = counters.snapshot();
        all.put("connections_open", (long) connections.size());
        all.put("buffer_bytes", buffers.bytes());
        return Collections.unmodifiableMap(all);
    }

    /** Under a raw service ID a port only tells connections apart. */
    private synchronized int nextPort() {
        return FIRST_PORT + Math.floorMod(++lastPort, PORTS);
    }

    /** Runs an action on each connection, under its lock. */
    void forEachConnection(Consumer<SdpConnection> action) {
        List.copyOf(connections).forEach(connection -> connection.run(() -> action.accept(connection)));
    }

    /** Stops listening and connecting. The connections that were not accepted are left to be reset with the others. */
    void beginClosing() {
        isClosing = true;
        List.copyOf(listeners).forEach(SdpListener::stop);
    }

    /** See {@link StackShutdown#close}. */
    @Override
    public void close() {
        shutdown.close(true);
    }
}
