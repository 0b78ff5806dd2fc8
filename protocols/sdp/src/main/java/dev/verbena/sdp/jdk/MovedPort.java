package dev.verbena.sdp.jdk;

import dev.verbena.common.Closer;
import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.stream.ProcessExit;
import dev.verbena.sdp.stream.SdpListener;
import dev.verbena.sdp.stream.Selectable;
import dev.verbena.sdp.stream.ServingThread;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.SelectionKey;
import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** A listening port that a rule has moved. It joins the connections that come by SDP, through shared memory and by TCP in one queue. Thread-safe. */
public final class MovedPort extends Selectable {
    /** Further TCP connections wait in the kernel's backlog. */
    private static final int MAX_QUEUED_FROM_TCP = 8;

    /** The limit while a client's confirmation may lie behind them. If it stayed in the backlog, the program would get it as a broken connection. */
    private static final int MAX_QUEUED_WHILE_CONFIRMING = 1024;

    final InetSocketAddress address;

    /** What else listens for this port. */
    final Closer parts = new Closer();

    private final @Nullable SdpListener sdp;
    private volatile boolean servesTcp;

    // Guarded by this monitor.
    private final ArrayDeque<Arrival> queue = new ArrayDeque<>();
    private int queuedFromTcp;
    private boolean closed;
    private boolean isSdpsTurn;

    /** Why the JDK's socket has just failed to accept. Each attempt withdraws it, so the program hears of no trouble that is over. */
    private @Nullable IOException tcpFailure;

    MovedPort(InetSocketAddress address, @Nullable SdpListener sdp) {
        super(null, new CopyOnWriteArrayList<>());
        this.address = address;
        this.sdp = sdp;
        if (sdp != null) {
            sdp.watchers.add(this::runWatchers);
            parts.add(sdp::close);
        }
    }

    /** Accepts from the JDK's socket on a thread of its own, since one call cannot wait for that and for the others. */
    void serveTcp(TcpPort tcp, Confirmer confirmer, Runnable onAccepted) throws IOException {
        tcp.takeOver();
        servesTcp = true;
        ServingThread thread = new ServingThread("verbena-sdp-tcp-" + address.getPort(), tcp, () -> {
            awaitRoomForTcp(confirmer);
            setTcpFailure(null);
            try {
                Socket accepted = tcp.accept();
                while (confirmer.take(accepted, handOverOf(accepted, onAccepted))) {
                    accepted = tcp.accept();
                }
                handOverOf(accepted, onAccepted).accept(-1);
            } catch (IOException e) {
                setTcpFailure(e);
                runWatchers();
                throw e;
            }
        });
        parts.add(thread::close);
        confirmer.start(this::hasRoomForTcp);
        thread.start();
    }

    private IntConsumer handOverOf(Socket accepted, Runnable onAccepted) {
        return firstByte -> {
            add(new Arrival.ByTcp(accepted, firstByte));
            onAccepted.run();
        };
    }

    private synchronized boolean hasRoomForTcp() {
        return queuedFromTcp < MAX_QUEUED_FROM_TCP;
    }

    /** The confirmer need not wake this. It lets a client connect only if it finds room after it has begun to expect that client. */
    private synchronized void awaitRoomForTcp(Confirmer confirmer) {
        while (!closed
                && queuedFromTcp >= (confirmer.isExpecting() ? MAX_QUEUED_WHILE_CONFIRMING : MAX_QUEUED_FROM_TCP)) {
            try {
                wait();
            } catch (InterruptedException ignored) {
                // Only closing the port ends its thread.
            }
        }
    }

    private synchronized void setTcpFailure(@Nullable IOException failure) {
        tcpFailure = failure;
    }

    synchronized int queued() {
        return queue.size();
    }

    void add(Arrival arrival) {
        enqueue(arrival, false);
    }

    /** For a caller that could not make a socket for a connection. As on TCP, it waits for the next accept. */
    void putBack(SocketStream stream) {
        enqueue(new Arrival.Moved(stream), true);
    }

    private void enqueue(Arrival arrival, boolean atHead) {
        boolean isRefused;
        synchronized (this) {
            isRefused = closed;
            if (!closed && atHead) {
                queue.addFirst(arrival);
            } else if (!closed) {
                queue.addLast(arrival);
                queuedFromTcp += arrival instanceof Arrival.ByTcp ? 1 : 0;
            }
        }
        if (isRefused) {
            reset(arrival);
        }
        runWatchers();
    }

    /** Returns null only if it must not wait. */
    @Nullable
    Arrival accept(WaitMode wait) throws IOException {
        if (sdp != null && !servesTcp && queued() == 0) {
            // Its own wait also runs in a simulation.
            SocketStream stream = sdp.accept(wait);
            return stream == null ? null : new Arrival.Moved(stream);
        }
        while (awaitWatchers(() -> readyOperations() != 0, wait)) {
            ProcessExit.holdIfExiting();
            Arrival arrival = take();

            if (arrival != null) {
                return arrival;
            }
        }
        if (wait.blocks()) {
            throw new SocketTimeoutException("Accept timed out");
        }
        return null;
    }

    private @Nullable Arrival take() throws IOException {
        synchronized (this) {
            if (closed) {
                throw new SocketException("Socket closed");
            }
            isSdpsTurn = !isSdpsTurn;
            if (!queue.isEmpty() && !(isSdpsTurn && isSdpReady())) {
                Arrival first = queue.removeFirst();
                if (first instanceof Arrival.ByTcp) {
                    queuedFromTcp--;
                    notifyAll();
                }
                return first;
            }
            IOException failure = tcpFailure;
            if (failure != null && !isSdpReady()) {
                tcpFailure = null;
                throw failure;
            }
        }
        SocketStream stream = sdp != null && isSdpReady() ? sdp.accept(WaitMode.NEVER) : null;
        return stream == null ? null : new Arrival.Moved(stream);
    }

    /** A port that serves TCP outlives its device. */
    private boolean isSdpReady() {
        return sdp != null && sdp.readyOperations() != 0 && !(servesTcp && sdp.isClosed());
    }

    @Override
    public synchronized int readyOperations() {
        return closed || !queue.isEmpty() || tcpFailure != null || isSdpReady() ? SelectionKey.OP_ACCEPT : 0;
    }

    /** Resets the connections that were not accepted. */
    void close() {
        List<Arrival> unwanted;
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            unwanted = List.copyOf(queue);
            queue.clear();
            notifyAll();
        }
        parts.close();
        unwanted.forEach(MovedPort::reset);
        runWatchers();
    }

    static void reset(Arrival arrival) {
        switch (arrival) {
            case Arrival.Moved(SocketStream stream) -> stream.reset();
            case Arrival.ByTcp(Socket socket, int _) ->
                Closer.closeOrWarn(() -> {
                    try (socket) {
                        socket.setSoLinger(true, 0);
                    }
                });
        }
    }

    /** What an accept finds. */
    sealed interface Arrival {
        record Moved(SocketStream stream) implements Arrival {}

        /** {@code firstByte} is what the {@link Confirmer} has read from the socket, or -1. It reads nothing from a channel. */
        record ByTcp(Socket socket, int firstByte) implements Arrival {}
    }
}
