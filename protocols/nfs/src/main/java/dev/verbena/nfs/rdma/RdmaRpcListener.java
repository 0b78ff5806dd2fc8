package dev.verbena.nfs.rdma;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Admission;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * Serves RPC on an RDMA port. Tasks of one worker admit the connections, deal them over all the device's workers, and look for silent peers.
 * Thread-safe.
 */
public final class RdmaRpcListener implements AutoCloseable {
    private static final Duration SWEEP_INTERVAL = Duration.ofSeconds(1);

    private final Device device;
    private final ProtectionDomain domain;
    private final RpcServer server;
    private final Worker worker;
    private final Task sweeper;
    private final Runnable closeHook;
    private final Acceptor acceptor;

    /** Each stays until its resources are freed, since the domain cannot close before that. */
    private final Set<RdmaServerTransport> connections = ConcurrentHashMap.newKeySet();

    public RdmaRpcListener(
            ProtectionDomain domain, RpcServer server, InetSocketAddress local, Consumer<IOException> onFailure)
            throws RdmaException {
        this.domain = domain;
        this.server = server;
        device = domain.device();
        worker = device.nextWorker();
        sweeper = worker.newTask(this::sweep);
        closeHook = () -> onFailure.accept(new RdmaException(Reason.CLOSED, device + " is closed"));
        acceptor = device.connectionManager()
                .listen(local, AcceptorOptions.defaults().withEvents(worker.createEventQueue(this::onEvent)));
        device.addCloseHook(closeHook);
        sweeper.scheduleAfter(SWEEP_INTERVAL);
    }

    public InetSocketAddress address() {
        return acceptor.localAddress();
    }

    private void sweep() {
        if (!acceptor.isClosed()) {
            sweeper.scheduleAfter(SWEEP_INTERVAL);
            server.dropSilentPeers(device.nanoTime());
        }
    }

    private void onEvent(Event event) {
        if (event instanceof Event.ConnectRequested(ConnectRequest request)) {
            RdmaServerTransport connection =
                    new RdmaServerTransport(server, device.nextWorker(), request.peer(), connections::remove);
            String refusal = server.admit(connection, Admission.of(request, server.allowed));
            if (refusal != null) {
                request.reject(refusal);
                return;
            }
            connections.add(connection);
            try {
                connection.accept(domain, request);
            } catch (RdmaException | RuntimeException e) {
                connection.drop();
                server.refuse(connection, String.valueOf(e.getMessage()));
                request.reject("the server is out of resources");
            }
        }
    }

    @Override
    public void close() {
        device.removeCloseHook(closeHook);
        acceptor.close();
        // This also waits for an admission that is under way.
        Threads.runOn(worker, sweeper::cancel);
        connections.forEach(RdmaServerTransport::drop);
        connections.forEach(RdmaServerTransport::close);
    }
}
