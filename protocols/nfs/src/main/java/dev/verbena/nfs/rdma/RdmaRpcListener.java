package dev.verbena.nfs.rdma;

import static java.util.Objects.requireNonNull;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.common.Admission;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.SequencedSet;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;

/**
 * Serves RPC on an RDMA port.
 *
 * <p>One thread handles the events and completions of all connections, and does no file I/O. Other threads reach a connection only
 * through {@link #submit}.
 */
public final class RdmaRpcListener implements AutoCloseable {
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final int TASKS_PER_ITERATION = 64;

    private final Device device;
    private final ProtectionDomain domain;
    private final RpcServer server;
    private final Consumer<IOException> onFailure;
    private final EventQueue events;
    private final Acceptor acceptor;
    private final Map<CompletionQueue, RdmaServerTransport> connections = new HashMap<>();

    /** Connections that wait for a buffer to read a call into, oldest first. */
    private final SequencedSet<RdmaServerTransport> bufferWaiters = new LinkedHashSet<>();

    /** At most one for each active call, and one for each connection. */
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private final Thread thread;
    private volatile boolean hasBufferWaiters;
    private volatile boolean closed;

    public RdmaRpcListener(
            Device device,
            ProtectionDomain domain,
            RpcServer server,
            InetSocketAddress local,
            Consumer<IOException> onFailure)
            throws RdmaException {
        this.device = device;
        this.domain = domain;
        this.server = server;
        this.onFailure = onFailure;
        events = device.createEventQueue();
        acceptor = device.connectionManager()
                .listen(local, AcceptorOptions.defaults().withEvents(events));
        server.whenCallBufferIsFree(() -> {
            if (hasBufferWaiters) {
                events.wakeUp();
            }
        });
        thread = Threads.start("verbena-nfs-rdma", this::run);
    }

    public InetSocketAddress address() {
        return acceptor.localAddress();
    }

    /** Queues a connection's task for the listener's thread. Any thread may call it. */
    void submit(RdmaServerTransport connection, Runnable task) {
        tasks.add(() -> serve(connection, task));
        events.wakeUp();
    }

    /** Calls {@link RdmaServerTransport#onCallBuffer} once there is one. */
    void askForCallBuffer(RdmaServerTransport connection) {
        bufferWaiters.add(connection);
        hasBufferWaiters = true;
    }

    private void run() {
        try {
            for (long swept = Verbena.nanoTime(); !closed; ) {
                events.next(tasks.isEmpty() ? TICK : Duration.ZERO).ifPresent(this::onEvent);
                runTasks(TASKS_PER_ITERATION);
                serveBufferWaiters();
                long now = Verbena.nanoTime();
                if (now - swept > TICK.toNanos()) {
                    swept = now;
                    server.dropSilentPeers(now);
                }
            }
        } catch (RdmaException e) {
            onFailure.accept(e);
        } catch (RuntimeException | Error e) {
            onFailure.accept(new IOException("the RDMA service failed: " + e, e));
        } finally {
            acceptor.close();
            List.copyOf(connections.values()).forEach(this::closeConnection);
            runTasks(Integer.MAX_VALUE);
        }
    }

    private void runTasks(int limit) {
        Runnable task;
        for (int count = 0; count < limit && (task = tasks.poll()) != null; count++) {
            task.run();
        }
    }

    private void serveBufferWaiters() {
        for (Region buffer; !bufferWaiters.isEmpty() && (buffer = server.callBuffers.poll()) != null; ) {
            RdmaServerTransport connection = bufferWaiters.removeFirst();
            Region given = buffer;
            serve(connection, () -> connection.onCallBuffer(given));
        }
        hasBufferWaiters = !bufferWaiters.isEmpty();
    }

    private void onEvent(Event event) {
        switch (event) {
            case Event.ConnectRequested requested -> {
                try {
                    admit(requested.request());
                } catch (RuntimeException e) {
                    // The request lapses, and costs no other connection.
                    Log.warn("admitting " + requested.request().peer() + " failed", e);
                }
            }
            case Event.Connected connected -> {
                RdmaServerTransport connection = connectionOf(connected.queuePair());
                serve(connection, () -> connection.onConnected(connected.peer()));
            }
            case Event.CompletionsReady ready -> {
                RdmaServerTransport connection = requireNonNull(connections.get(ready.queue()));
                serve(connection, connection::poll);
            }
            case Event.ConnectFailed failed -> closeConnection(connectionOf(failed.queuePair()));
            case Event.Disconnected ended -> closeConnection(connectionOf(ended.queuePair()));
            default -> {}
        }
    }

    private static RdmaServerTransport connectionOf(QueuePair queuePair) {
        return (RdmaServerTransport) requireNonNull(queuePair.attachment());
    }

    private void admit(ConnectRequest request) {
        RdmaServerTransport connection =
                new RdmaServerTransport(this, server, request.peer(), InlineThresholds.of(device), events);
        String refusal = server.admit(connection, Admission.of(request, server.allowed));
        if (refusal == null) {
            try {
                connections.put(connection.accept(device, domain, request), connection);
                return;
            } catch (RdmaException | LimitExceededException e) {
                server.onClosed(connection);
                server.refuse(connection, String.valueOf(e.getMessage()));
                refusal = "the server is out of resources";
            }
        }
        request.reject(refusal);
    }

    /** Runs a connection's work. A failure closes only that connection. */
    private void serve(RdmaServerTransport connection, Runnable work) {
        try {
            work.run();
            if (!connection.isDropped()) {
                connection.advance();
            }
        } catch (RuntimeException e) {
            Log.warn("serving " + connection + " failed", e);
            connection.drop();
        }
        if (connection.isDropped()) {
            closeConnection(connection);
        }
    }

    private void closeConnection(RdmaServerTransport connection) {
        CompletionQueue completions = connection.close();
        if (completions != null) {
            connections.remove(completions);
            bufferWaiters.remove(connection);
            server.onClosed(connection);
        }
    }

    @Override
    public void close() {
        closed = true;
        events.wakeUp();
        Threads.awaitEnd(thread);
    }
}
