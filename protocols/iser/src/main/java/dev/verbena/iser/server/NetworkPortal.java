package dev.verbena.iser.server;

import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.Feature;
import dev.verbena.PlainStream;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import dev.verbena.common.Closer;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.TcpListener;
import dev.verbena.common.Threads;
import dev.verbena.iser.wire.TcpTransport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The port on which a target takes connections of both kinds, under one set of rules. */
public final class NetworkPortal implements AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(250);
    private static final int MAX_UNJUDGED = 1024;

    public final InetSocketAddress address;

    private final Device device;
    private final Target target;
    private final AllowList allowed;
    private final Closer closer = new Closer();

    /** Checks the timeouts, while there are connections. */
    private final Task tick;

    /** Judges one peer at a time, since finding a socket's owner can block. Its thread ends when it is idle. */
    private final ExecutorService admissions = new ThreadPoolExecutor(
            0,
            1,
            1,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(MAX_UNJUDGED),
            Thread.ofPlatform().name("verbena-iser-admit").daemon().factory());

    public NetworkPortal(Device device, Target target, InetSocketAddress local, AllowList allowed) throws IOException {
        this.device = device;
        this.target = target;
        this.allowed = allowed;
        Worker worker = device.nextWorker();
        tick = worker.newTask(this::onTick);
        closer.add(() -> Threads.awaitEnd(admissions));
        try {
            address = listen(worker, TcpListener.narrow(device, local));
        } catch (IOException | RuntimeException e) {
            closer.close();
            throw e;
        }
    }

    private InetSocketAddress listen(Worker worker, InetSocketAddress local) throws IOException {
        AcceptorOptions options = AcceptorOptions.defaults().withEvents(worker.createEventQueue(this::onEvent));
        InetSocketAddress shared = local;
        if (device.capabilities().supports(Feature.PLAIN_STREAMS)) {
            options = options.withPlainStreams(this::onStream);
        } else if (device.info().transport().equals("iWARP")) {
            Log.info("plain iSCSI is not served, because the adapter needs the TCP port for itself");
        } else {
            shared = closer.add(new TcpListener(local, this::onSocket)).address();
        }
        return closer.add(device.connectionManager().listen(shared, options)).localAddress();
    }

    private void onEvent(Event event) {
        if (event instanceof Event.ConnectRequested(ConnectRequest request)) {
            judge(
                    Log.Peer.of(request),
                    () -> new ConnectionOrigin(
                            request.peer().address(),
                            request.peer().localAddress(),
                            true,
                            Admission.of(request, allowed)),
                    () -> Datamover.Iser.accept(device, target.domain, request),
                    request::reject);
        }
    }

    private void onSocket(SocketChannel socket) throws IOException {
        InetSocketAddress local = (InetSocketAddress) socket.getLocalAddress();
        onStream(new PlainStream(socket, new byte[0], local, (InetSocketAddress) socket.getRemoteAddress()));
    }

    private void onStream(PlainStream stream) {
        judge(
                new Log.Peer(stream.peerAddress(), "tcp"),
                () -> new ConnectionOrigin(
                        stream.peerAddress(), stream.localAddress(), false, Admission.of(stream, allowed)),
                () -> new Datamover.Tcp(new TcpTransport(stream, Runnable::run)),
                _ -> TcpListener.closeQuietly(stream));
    }

    private void judge(
            Log.Peer peer, Supplier<ConnectionOrigin> origin, Datamover.Opener opener, Consumer<String> refuse) {
        Runnable admission = () -> orRefuse(peer, () -> admit(origin.get(), opener, refuse), refuse);
        orRefuse(peer, () -> admissions.execute(admission), refuse);
    }

    /** Each step fails if the system has no thread for it, and the first if too many peers wait. */
    private static void orRefuse(Log.Peer peer, Runnable step, Consumer<String> refuse) {
        try {
            step.run();
        } catch (RuntimeException | OutOfMemoryError e) {
            Log.event(PeerEvent.REFUSE, peer, "refused " + peer + ": " + e.getMessage());
            refuse.accept("the target is out of resources");
        }
    }

    private void admit(ConnectionOrigin origin, Datamover.Opener opener, Consumer<String> refuse) {
        boolean isAllowed = !(origin.admission() instanceof Admission.Refused);
        if (isAllowed && !target.isFull()) {
            target.counters.increment("connections_accepted." + origin.transport());
            Log.event(PeerEvent.CONNECT, origin.peer(), "connected " + origin);
            target.serve(origin, opener);
            tick.scheduleAfter(TICK);
        } else {
            String why = isAllowed
                    ? "the limit of " + target.maxConnections + " connections is reached"
                    : "this host is not allowed";
            target.counters.increment("connections_refused");
            Log.event(PeerEvent.REFUSE, origin.peer(), "refused " + origin + ": " + why);
            refuse.accept(why);
        }
    }

    private void onTick() {
        if (target.connections() > 0) {
            tick.scheduleAfter(TICK);
            target.checkTimeouts();
        }
    }

    @Override
    public void close() {
        closer.close();
    }
}
