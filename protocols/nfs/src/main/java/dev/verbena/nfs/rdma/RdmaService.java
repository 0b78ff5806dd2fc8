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

/** Serves RPC on an RDMA port. One thread serves all connections in turn, and does no file I/O. */
public final class RdmaService implements AutoCloseable {
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final int TASKS_PER_TURN = 64;

    private final Device device;
    private final ProtectionDomain domain;
    private final RpcServer server;
    private final Consumer<IOException> onFailure;
    private final EventQueue events;
    private final Acceptor acceptor;
    private final Map<CompletionQueue, RdmaPeer> peers = new HashMap<>();

    /** Those that wait for a buffer to read a call into, in turn. */
    private final SequencedSet<RdmaPeer> hungry = new LinkedHashSet<>();

    /** At most one for each active call, and one for each connection. */
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private final Thread thread;
    private volatile boolean anyHungry;
    private volatile boolean closed;

    public RdmaService(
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
            if (anyHungry) {
                events.wakeUp();
            }
        });
        thread = Threads.start("verbena-nfs-rdma", this::run);
    }

    public InetSocketAddress address() {
        return acceptor.localAddress();
    }

    /** Has the service's thread do something for a connection. Any thread. */
    void submit(RdmaPeer peer, Runnable task) {
        tasks.add(() -> serve(peer, task));
        events.wakeUp();
    }

    /** Calls {@link RdmaPeer#onCallBuffer} once there is one. */
    void askForCallBuffer(RdmaPeer peer) {
        hungry.add(peer);
        anyHungry = true;
    }

    private void run() {
        try {
            for (long swept = Verbena.nanoTime(); !closed; ) {
                events.next(tasks.isEmpty() ? TICK : Duration.ZERO).ifPresent(this::onEvent);
                runTasks(TASKS_PER_TURN);
                feedHungry();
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
            List.copyOf(peers.values()).forEach(this::closePeer);
            runTasks(Integer.MAX_VALUE);
        }
    }

    private void runTasks(int limit) {
        Runnable task;
        for (int count = 0; count < limit && (task = tasks.poll()) != null; count++) {
            task.run();
        }
    }

    private void feedHungry() {
        for (Region buffer; !hungry.isEmpty() && (buffer = server.callBuffers.poll()) != null; ) {
            RdmaPeer peer = hungry.removeFirst();
            Region given = buffer;
            serve(peer, () -> peer.onCallBuffer(given));
        }
        anyHungry = !hungry.isEmpty();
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
                RdmaPeer peer = peerOf(connected.queuePair());
                serve(peer, () -> peer.onConnected(connected.peer()));
            }
            case Event.CompletionsReady ready -> {
                RdmaPeer peer = requireNonNull(peers.get(ready.queue()));
                serve(peer, peer::poll);
            }
            case Event.ConnectFailed failed -> closePeer(peerOf(failed.queuePair()));
            case Event.Disconnected ended -> closePeer(peerOf(ended.queuePair()));
            default -> {}
        }
    }

    private static RdmaPeer peerOf(QueuePair queuePair) {
        return (RdmaPeer) requireNonNull(queuePair.attachment());
    }

    private void admit(ConnectRequest request) {
        RdmaPeer peer = new RdmaPeer(this, server, request.peer(), Thresholds.of(device), events);
        String refusal = server.admit(peer, Admission.of(request, server.allowed));
        if (refusal == null) {
            try {
                peers.put(peer.accept(device, domain, request), peer);
                return;
            } catch (RdmaException | LimitExceededException e) {
                server.onClosed(peer);
                server.refuse(peer, String.valueOf(e.getMessage()));
                refusal = "the server is out of resources";
            }
        }
        request.reject(refusal);
    }

    /** Whatever goes wrong costs that connection alone. */
    private void serve(RdmaPeer peer, Runnable work) {
        try {
            work.run();
            if (!peer.isDropped()) {
                peer.advance();
            }
        } catch (RuntimeException e) {
            Log.warn("serving " + peer + " failed", e);
            peer.drop();
        }
        if (peer.isDropped()) {
            closePeer(peer);
        }
    }

    private void closePeer(RdmaPeer peer) {
        CompletionQueue completions = peer.close();
        if (completions != null) {
            peers.remove(completions);
            hungry.remove(peer);
            server.onClosed(peer);
        }
    }

    @Override
    public void close() {
        closed = true;
        events.wakeUp();
        Threads.awaitEnd(thread);
    }
}
