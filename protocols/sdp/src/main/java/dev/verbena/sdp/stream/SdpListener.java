package dev.verbena.sdp.stream;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionManager;
import dev.verbena.Event;
import dev.verbena.Feature;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Task;
import dev.verbena.WaitSet;
import dev.verbena.Worker;
import dev.verbena.common.Log;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.SelectionKey;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A listening port, with the connections that wait to be accepted. Thread-safe. */
public final class SdpListener extends Selectable {
    private final SdpStack stack;
    private final Predicate<ConnectRequest> filter;
    private final Backlog backlog;
    private final List<Acceptor> acceptors = new ArrayList<>(2);
    private final WaitSet waiters;

    // Guarded by this monitor.
    private final ArrayDeque<SdpStream> established = new ArrayDeque<>();
    private boolean closed;

    SdpListener(SdpStack stack, InetSocketAddress local, int length, Predicate<ConnectRequest> filter)
            throws RdmaException {
        super(null, new CopyOnWriteArrayList<>());
        Worker events = stack.device.worker(0);
        this.stack = stack;
        this.filter = filter;
        waiters = new WaitSet(stack.device);
        backlog = new Backlog(events, length);
        AcceptorOptions options = AcceptorOptions.defaults().withEvents(events.createEventQueue(backlog::onEvent));
        ConnectionManager manager = stack.device.connectionManager();
        acceptors.add(listen(manager, local, options));
        try {
            if (stack.device.capabilities().supports(Feature.SERVICE_IDS)) {
                long serviceId = Handshake.serviceIdOf(address().getPort());
                acceptors.add(manager.listen(address(), options.withServiceId(serviceId)));
            }
        } catch (RdmaException e) {
            acceptors.getFirst().close();
            throw e;
        }
    }

    /** As in the JDK, the wildcard stands for both versions of IP. */
    private static Acceptor listen(ConnectionManager manager, InetSocketAddress local, AcceptorOptions options)
            throws RdmaException {
        if (local.getAddress().isAnyLocalAddress() && !Boolean.getBoolean("java.net.preferIPv4Stack")) {
            try {
                return manager.listen(new InetSocketAddress(InetAddress.ofLiteral("::"), local.getPort()), options);
            } catch (RdmaException lacksIpv6) { // The other fails too if that is not the cause.
            }
        }
        return manager.listen(local, options);
    }

    public InetSocketAddress address() {
        return acceptors.getFirst().localAddress();
    }

    public synchronized boolean isClosed() {
        return closed;
    }

    /** Returns how many connections wait to be accepted, or more than any backlog allows once the port is closed. */
    private synchronized long queued() {
        return closed ? Integer.MAX_VALUE : established.size();
    }

    /** Queues a connection, or resets it if it has failed or the port is closed. */
    private void enqueue(SdpStream stream) {
        synchronized (this) {
            if (closed || stream.hasFailedToConnect()) {
                stream.resetLater();

            } else {
                established.addLast(stream);
            }
        }
        signalAll();
    }

    void signalAll() {
        waiters.wakeAll();
        watchers.forEach(Runnable::run);
    }

    /** Returns null only if it must not wait. */
    public @Nullable SdpStream accept(WaitMode wait) throws IOException {
        try {
            while (wait.until(stack.clock, () -> queued() > 0, waiters::await)) {
                SdpStream stream = take();
                if (stream != null) {
                    backlog.task.schedule();
                    return stream;
                }
            }
            if (wait.blocks()) {
                throw new SocketTimeoutException("Accept timed out");
            }
            return null;
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    private synchronized @Nullable SdpStream take() throws SocketException {
        if (closed) {
            throw new SocketException("Socket closed");
        }
        return established.poll();
    }

    /** Resets the connections that were not accepted. */
    public void close() {
        stop().forEach(SdpStream::reset);
    }

    /** Stops listening, and returns the connections that were not accepted. */
    List<SdpStream> stop() {
        List<SdpStream> unwanted;
        synchronized (this) {
            closed = true;
            unwanted = List.copyOf(established);
            established.clear();
        }
        acceptors.forEach(Acceptor::close);
        stack.listeners.remove(this);
        signalAll();
        return unwanted;
    }

    @Override
    public int readyOperations() {
        return queued() > 0 ? SelectionKey.OP_ACCEPT : 0;
    }

    /** Takes the requests through their handshakes. It belongs to the listener's worker, and the connections to any. */
    private final class Backlog {
        /**
         * How long a handshake keeps later ones from being accepted. A peer that connects twice in a row expects to be accepted in that order,
         * but the two handshakes can end on different workers.
         */
        private static final long ORDER_NANOS = 200_000_000;

        private static final int FIRST_SWEEP = 16;

        private final int length;
        private final Task task;
        private final ArrayDeque<Admitted> handshakes = new ArrayDeque<>();

        /** Requests beyond the length wait, as a SYN would, until the device gives them up. */
        private final ArrayDeque<ConnectRequest> waiting = new ArrayDeque<>();

        private int sweepAt = FIRST_SWEEP;

        Backlog(Worker events, int length) {
            task = events.newTask(this::serve);
            this.length = length;
        }

        void onEvent(Event event) {
            if (!(event instanceof Event.ConnectRequested(ConnectRequest request))) {
                return;
            }
            if (!passesFilter(request)) {
                refuse(request, "the listener does not admit this peer");
                return;
            }
            if (waiting.size() >= sweepAt) {
                waiting.removeIf(one -> !one.isPending());
                sweepAt = Math.max(FIRST_SWEEP, 2 * waiting.size());
            }
            waiting.add(request);
            task.schedule();
        }

        private boolean passesFilter(ConnectRequest request) {
            try {
                return filter.test(request);
            } catch (RuntimeException | Error e) {
                Log.warn("refused " + request.peer() + ", since the test of whom to admit has failed", e);
                return false;
            }
        }

        private void serve() {
            for (Iterator<Admitted> each = handshakes.iterator(); each.hasNext(); ) {
                Admitted one = each.next();
                if (!one.stream.isConnecting()) {
                    each.remove();
                    enqueue(one.stream);
                } else if (one.keepsOrderUntil - stack.device.nanoTime() > 0) {
                    task.scheduleAt(one.keepsOrderUntil);
                    break;
                }
            }
            while (!waiting.isEmpty() && handshakes.size() + queued() < length) {
                admit(waiting.removeFirst());
            }
        }

        private void admit(ConnectRequest request) {
            try {
                if (request.isPending()) {
                    SdpStream stream = stack.open(new Handshake(stack.device, request), task::schedule);
                    handshakes.add(new Admitted(stream, stack.device.nanoTime() + ORDER_NANOS));
                }
            } catch (IOException | LimitExceededException | IllegalStateException e) {
                Log.info("refused " + request.peer() + ": " + e.getMessage());
                boolean isMalformed = e instanceof ProtocolException;
                refuse(request, isMalformed ? String.valueOf(e.getMessage()) : "the listener is out of resources");
            }
        }

        private void refuse(ConnectRequest request, String reason) {
            stack.counters.increment("connections_refused");
            request.reject(reason);
        }

        private record Admitted(SdpStream stream, long keepsOrderUntil) {}
    }
}
