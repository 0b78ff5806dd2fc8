package dev.verbena.iser.server;

import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Feature;
import dev.verbena.PlainStream;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import dev.verbena.common.Closer;
import dev.verbena.common.Log;
import dev.verbena.common.TcpListener;
import dev.verbena.common.Threads;
import dev.verbena.iser.wire.TcpTransport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The port on which a target takes connections of both kinds, under one set of rules. */
public final class NetworkPortal implements AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(250);

    private final Device device;
    private final Target target;
    private final AllowList allowed;
    private final int maxConnections;
    private final Closer closer = new Closer();
    private final EventQueue events;

    /** Plain TCP connections, which the device hands over asynchronously. */
    private final BlockingQueue<PlainStream> streams = new ArrayBlockingQueue<>(1024);

    private final InetSocketAddress address;
    private final Thread thread;
    private volatile boolean closed;

    public NetworkPortal(
            Device device,
            Target target,
            InetSocketAddress local,
            AllowList allowed,
            int maxConnections,
            Consumer<IOException> onFailure)
            throws IOException {
        this.device = device;
        this.target = target;
        this.allowed = allowed;
        this.maxConnections = maxConnections;
        events = device.createEventQueue();
        try {
            address = listen(TcpListener.narrow(device, local));
        } catch (IOException | RuntimeException e) {
            closer.close();
            throw e;
        }
        thread = Threads.start("verbena-iser-portal", () -> run(onFailure));
    }

    private InetSocketAddress listen(InetSocketAddress local) throws IOException {
        AcceptorOptions options = AcceptorOptions.defaults().withEvents(events);
        InetSocketAddress shared = local;
        if (device.capabilities().supports(Feature.PLAIN_STREAMS)) {
            options = options.withPlainStreams(this::onStream);
        } else if (device.info().transport().equals("iWARP")) {
            Log.info("plain iSCSI is not served, because the adapter needs the TCP port for itself");
        } else {
            shared = closer.add(new TcpListener(
                            local,
                            socket -> onStream(new PlainStream(
                                    socket,
                                    new byte[0],
                                    (InetSocketAddress) socket.getLocalAddress(),
                                    (InetSocketAddress) socket.getRemoteAddress()))))
                    .address();
        }
        return closer.add(device.connectionManager().listen(shared, options)).localAddress();
    }

    public InetSocketAddress address() {
        return address;
    }

    private void onStream(PlainStream stream) {
        if (!streams.offer(stream)) {
            TcpListener.closeQuietly(stream);
        }
        events.wakeUp();
    }

    private void run(Consumer<IOException> onFailure) {
        try {
            for (long swept = Verbena.nanoTime(); !closed; ) {
                if (events.next(TICK).orElse(null) instanceof Event.ConnectRequested requested) {
                    admit(requested.request());
                }
                for (PlainStream stream; (stream = streams.poll()) != null; ) {
                    admit(stream);
                }
                long now = Verbena.nanoTime();
                if (now - swept >= TICK.toNanos()) {
                    swept = now;
                    checkTimeouts();
                }
            }
        } catch (RdmaException e) {
            onFailure.accept(e);
        } catch (RuntimeException | Error e) {
            onFailure.accept(new IOException("the target failed: " + e, e));
        }
    }

    /** Pings and drops the silent connections. Its own thread does so four times a second. */
    public synchronized void checkTimeouts() {
        target.checkTimeouts(target.connections() >= maxConnections);
    }

    private void admit(ConnectRequest request) {
        ConnectionOrigin origin = new ConnectionOrigin(
                request.peer().address(), request.peer().localAddress(), true, Admission.of(request, allowed));
        String refusal = refusalReason(origin);
        if (refusal != null) {
            request.reject(refusal);
        } else if (!serve(origin, () -> IserDatamover.accept(device, target.domain, request))) {
            request.reject("the target is out of resources");
        }
    }

    private void admit(PlainStream stream) {
        ConnectionOrigin origin =
                new ConnectionOrigin(stream.peerAddress(), stream.localAddress(), false, Admission.of(stream, allowed));
        if (refusalReason(origin) != null
                || !serve(origin, () -> new TcpDatamover(new TcpTransport(stream, Runnable::run)))) {
            TcpListener.closeQuietly(stream);
        }
    }

    /** Returns false if the system has no thread for the connection. */
    private boolean serve(ConnectionOrigin origin, Datamover.Opener opener) {
        try {
            target.serve(origin, opener);
            return true;
        } catch (OutOfMemoryError e) {
            Log.warn("refused " + origin + ": " + e.getMessage());
            return false;
        }
    }

    /** Logs and returns why a connection is refused, or else null. */
    private @Nullable String refusalReason(ConnectionOrigin origin) {
        String refusal = origin.admission() instanceof Admission.Refused
                ? "this host is not allowed"
                : target.connections() >= maxConnections
                        ? "the limit of " + maxConnections + " connections is reached"
                        : null;
        target.counters.increment(
                refusal == null ? "connections_accepted." + origin.transport() : "connections_refused");
        if (refusal != null) {
            Log.info("refused " + origin + ": " + refusal);
        }
        return refusal;
    }

    @Override
    public void close() {
        closed = true;
        events.wakeUp();
        Threads.awaitEnd(thread);
        closer.close();
        streams.forEach(TcpListener::closeQuietly);
    }
}
