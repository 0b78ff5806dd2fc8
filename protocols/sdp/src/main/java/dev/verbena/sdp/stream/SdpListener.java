package dev.verbena.sdp.stream;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionManager;
import dev.verbena.EventQueue;
import dev.verbena.Feature;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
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
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A listening port, with the connections that wait to be accepted.
 *
 * <p>Thread-safe. {@code lock} guards the accept queue. Connect requests are admitted only on the {@link SdpStack}'s event thread.
 */
public final class SdpListener implements Selectable {
    private static final int FIRST_SWEEP = 16;

    private final SdpStack stack;
    private final int backlog;
    private final List<Acceptor> acceptors = new ArrayList<>(2);
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition changed = lock.newCondition();
    private final List<Runnable> watchers = new CopyOnWriteArrayList<>();
    private final ArrayDeque<SdpStream> established = new ArrayDeque<>();

    // These three belong to the event thread. Requests beyond the backlog wait, as a SYN would, until the device
    // gives them up.
    private final ArrayDeque<ConnectRequest> waiting = new ArrayDeque<>();
    private int sweepAt = FIRST_SWEEP;
    private int handshakes;

    private volatile boolean closed;

    SdpListener(SdpStack stack, InetSocketAddress local, int backlog, EventQueue events) throws RdmaException {
        this.stack = stack;
        this.backlog = backlog;
        AcceptorOptions options = AcceptorOptions.defaults().withEvents(events);
        ConnectionManager manager = stack.device.connectionManager();
        acceptors.add(listen(manager, local, options));
        try {
            if (stack.device.capabilities().supports(Feature.SERVICE_IDS)) {
                acceptors.add(manager.listen(
                        address(),
                        options.withServiceId(Handshake.serviceIdOf(address().getPort()))));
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

    List<Acceptor> acceptors() {
        return acceptors;
    }

    void onRequest(ConnectRequest request) {
        if (waiting.size() >= sweepAt) {
            waiting.removeIf(one -> !one.isPending());
            sweepAt = Math.max(FIRST_SWEEP, 2 * waiting.size());
        }
        waiting.add(request);
        admit();
    }

    private void admit() {
        while (!closed && !waiting.isEmpty() && handshakes + establishedCount() < backlog) {
            ConnectRequest request = waiting.removeFirst();
            try {
                if (request.isPending()) {
                    var _ = new SdpStream(stack, request, this::onHandshakeDone);
                    handshakes++;
                }
            } catch (IOException | LimitExceededException e) {
                stack.counters.increment("connections_refused");
                Log.info("refused " + request.peer() + ": " + e.getMessage());
                request.reject(
                        e instanceof ProtocolException
                                ? String.valueOf(e.getMessage())
                                : "the listener is out of resources");
            }
        }
    }

    private int establishedCount() {
        lock.lock();
        try {
            return established.size();
        } finally {
            lock.unlock();
        }
    }

    private void onHandshakeDone(SdpStream stream) {
        handshakes--;
        if (!stream.callLocked(stream::isEstablished) || !enqueue(stream, established::addLast)) {
            stream.reset();
            admit();
        }
    }

    /** Returns false if the port is closed. */
    private boolean enqueue(SdpStream stream, Consumer<SdpStream> add) {
        lock.lock();
        try {
            if (closed) {
                return false;
            }
            add.accept(stream);
            changed.signal();
        } finally {
            lock.unlock();
        }
        watchers.forEach(Runnable::run);
        return true;
    }

    /** Returns null only if it must not wait. */
    public @Nullable SdpStream accept(WaitMode wait) throws IOException {
        lock.lock();
        try {
            if (!wait.until(() -> closed || !established.isEmpty(), nanos -> WaitMode.on(changed, nanos))
                    && wait.blocks()) {
                throw new SocketTimeoutException("Accept timed out");
            }
            if (closed) {
                throw new SocketException("Socket closed");
            }
            if (!established.isEmpty()) {
                stack.execute(this::admit);
            }
            return established.poll();
        } finally {
            lock.unlock();
            ProcessExit.holdIfExiting();
        }
    }

    /** Takes back a connection for which the caller could not make a socket. As on TCP, it waits for the next accept. */
    public void putBack(SdpStream stream) {
        if (!enqueue(stream, established::addFirst)) {
            stream.reset();
        }
    }

    /** Resets the connections that were not accepted. */
    public void close() {
        stop().forEach(SdpStream::reset);
    }

    /** Stops listening, and returns the connections that were not accepted. */
    List<SdpStream> stop() {
        List<SdpStream> unwanted;
        lock.lock();
        try {
            closed = true;
            unwanted = List.copyOf(established);
            established.clear();
            changed.signalAll();
        } finally {
            lock.unlock();
        }
        acceptors.forEach(Acceptor::close);
        stack.remove(this);
        watchers.forEach(Runnable::run);
        return unwanted;
    }

    @Override
    public int readyOperations() {
        return closed || establishedCount() > 0 ? SelectionKey.OP_ACCEPT : 0;
    }

    @Override
    public void watch(Runnable watcher) {
        watchers.add(watcher);
    }

    @Override
    public void unwatch(Runnable watcher) {
        watchers.remove(watcher);
    }
}
