package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.HandshakeThreads;
import dev.verbena.sdp.stream.Selectable;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.channels.SelectionKey;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The first step of a connect, in which {@link Routes} chooses its way. It goes on whether or not the program waits for it. Thread-safe. */
final class RouteChoice extends Selectable {
    static final Executor THREADS = HandshakeThreads.named("verbena-sdp-connect");

    /** The wildcard stands for this host. TCP gets the address as the program has given it, since the JDK has rules of its own for that. */
    final InetSocketAddress peer;

    private final Routes routes;
    private final int millis;
    private final long began = System.nanoTime();
    private volatile @Nullable IOException failure;
    private volatile boolean isMade;
    private volatile boolean isConnected;

    /** {@code millis} is the program's limit for the whole connect, or 0. */
    RouteChoice(Routes routes, InetSocketAddress peer, int millis) {
        super(null, new CopyOnWriteArrayList<>());
        this.routes = routes;
        this.millis = millis;
        this.peer = peer.getAddress().isAnyLocalAddress()
                ? new InetSocketAddress(InetAddress.getLoopbackAddress(), peer.getPort())
                : peer;
    }

    void start(boolean isBound, NextStep next) {
        if (routes.asksFirst()) {
            THREADS.execute(() -> choose(isBound, next));
        } else {
            choose(isBound, next);
        }
    }

    private void choose(boolean isBound, NextStep next) {
        try {
            if (failure == null) {
                isConnected = next.take(routes.connect(peer, millis, isBound));
            }
        } catch (IOException e) {
            failure = e;
        } catch (RuntimeException | Error e) {
            failure = new SocketException("cannot connect: " + e, e);
        }
        isMade = true;
        runWatchers();
    }

    /** Ends the wait of a socket that has closed. The next step may still be taken, and must then undo itself. */
    void cancel() {
        failure = new SocketException("Socket closed");
        runWatchers();
    }

    /**
     * Returns whether the next step has been taken, and throws what has kept it from that. The steps of a choice have limits of their own. The program's is
     * not applied to the whole, since the first choice loads classes and may open a device, which is no sign of a peer that cannot be reached.
     */
    boolean await(WaitMode wait) throws IOException {
        boolean isOver =
                awaitWatchers(() -> isMade || failure != null, new WaitMode(wait.blocks(), 0, wait.interruptible()));
        IOException thrown = failure;
        if (thrown != null) {
            throw thrown;
        }
        return isOver;
    }

    /** Returns how long one step of a choice may wait for the peer, given the program's limit or 0. */
    static int stepMillis(int millis) {
        return millis == 0 ? Integer.MAX_VALUE : Math.ceilDiv(millis, 4);
    }

    /** Returns what is left of the program's limit, but at least half of it, or 0 if it has none. */
    int millisLeft() {
        // A choice that was made at once may be a simulation's, which must not depend on the real clock.
        long used = routes.asksFirst() ? TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - began) : 0;
        return millis == 0 ? 0 : (int) Math.max(Math.ceilDiv(millis, 2), millis - used);
    }

    boolean hasFailed() {
        return failure != null;
    }

    @Override
    public int readyOperations() {
        return hasFailed() || (isMade && isConnected) ? SelectionKey.OP_CONNECT : 0;
    }

    /** Goes on with a connect, on the thread that has chosen its way. */
    interface NextStep {
        /**
         * Takes a stream, or null for TCP.
         *
         * @return whether the connection is made, and only this choice can tell a selector so
         */
        boolean take(@Nullable SocketStream chosen) throws IOException;
    }
}
