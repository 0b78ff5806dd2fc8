package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNullElseGet;

import dev.verbena.sdp.stream.Selectable;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.ConnectionPendingException;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Connects a {@link RoutedChannel} by the rules, and knows which way it has gone. Thread-safe.
 *
 * <p>A connect begins with a {@link RouteChoice}, which may end on another thread. It leaves either a stream, or the rest of the connect to the JDK's channel.
 */
final class ChannelRoute {
    /** Null unless the channel is moved. */
    volatile @Nullable SocketStream stream;

    /** Whether a call of the program's has found the stream connected. */
    volatile boolean connected;

    private final RoutedChannel channel;
    private final SocketChannel tcp;

    /** From a connect that a rule covers, until TCP or a call of the program's takes over from it. */
    private volatile @Nullable RouteChoice choice;

    // A stream's own ports may be others than those that the program has named.
    private volatile @Nullable InetSocketAddress movedPeer;
    private volatile @Nullable InetSocketAddress movedLocal;

    ChannelRoute(RoutedChannel channel, SocketChannel tcp) {
        this.channel = channel;
        this.tcp = tcp;
    }

    void adopt(SocketStream accepted, int port) {
        movedPeer = accepted.peerAddress();
        movedLocal = new InetSocketAddress(accepted.localAddress().getAddress(), port);
        stream = accepted.useOptionsOf(tcp.socket());
        connected = true;
    }

    /** Returns the stream or the choice, or null if the JDK's channel has the say. */
    @Nullable
    Selectable moved() {
        // A choice gives way to its stream, so it is read first.
        RouteChoice pending = choice;
        SocketStream current = stream;
        return current != null ? current : pending;
    }

    /** See {@link RoutableChannel#filter}. */
    int filter(int operations) {
        if (connected) {
            return operations & ~SelectionKey.OP_CONNECT;
        }
        RouteChoice pending = choice;
        SocketStream current = stream;
        boolean hasFailed = current != null ? current.hasFailedToConnect() : pending != null && pending.hasFailed();
        // A failure shows as every operation.
        return hasFailed ? channel.validOps() : operations & SelectionKey.OP_CONNECT;
    }

    /** Returns whether a connect is for {@link #connect}, and not for the JDK's channel. */
    boolean goesByRules(@Nullable SocketAddress peer) {
        return moved() != null
                || (!tcp.isConnected() && !tcp.isConnectionPending() && channel.router.admitsConnect(peer));
    }

    boolean connect(SocketAddress peer, int millis) throws IOException {
        channel.requireOpen();
        if (moved() != null) {
            throw connected ? new AlreadyConnectedException() : new ConnectionPendingException();
        }
        RouteChoice started = new RouteChoice(channel.router.routes(), (InetSocketAddress) peer, millis);
        boolean blocks = channel.isBlocking();
        if (!channel.connecting(wait -> start(started, peer, wait), millis)) {
            return false;
        }
        return stream != null
                || channel.onTcp(() -> {
                    if (blocks) {
                        tcp.socket().connect(peer, started.millisLeft());
                    }
                    return tcp.finishConnect();
                });
    }

    private long start(RouteChoice started, SocketAddress peer, WaitMode wait) throws IOException {
        if (moved() != null) {
            throw new ConnectionPendingException();
        }
        movedPeer = started.peer;
        choice = started;
        if (!channel.isOpen()) {
            started.cancel();
        }
        channel.reviewKeys();
        started.start(tcp.socket().isBound(), chosen -> onChosen(peer, chosen, wait.blocks()));
        return advance(wait);
    }

    /** A caller that blocks connects by TCP itself, so that an interrupt can end that. */
    private boolean onChosen(SocketAddress peer, @Nullable SocketStream chosen, boolean blocks) throws IOException {
        if (chosen != null) {
            stream = chosen.useOptionsOf(tcp.socket());
            if (!channel.isOpen()) {
                chosen.reset();
            }
        } else if (blocks || tcp.connect(peer)) {
            return true;
        } else {
            choice = null;
        }
        channel.reviewKeys();
        return false;
    }

    /** Counts 1 once a stream is connected, or the rest is left to TCP. */
    private long advance(WaitMode wait) throws IOException {
        RouteChoice pending = choice;
        // A selector may report the stream's connection before the choice has ended.
        if (pending != null && stream == null && !pending.await(wait)) {
            return 0;
        }
        choice = null;
        SocketStream current = stream;
        if (current == null) {
            return 1;
        }
        int millis = pending == null || wait.millis() == 0 ? 0 : pending.millisLeft();
        connected = current.finishConnect(new WaitMode(wait.blocks(), millis, true));
        return connected ? 1 : 0;
    }

    boolean finishConnect() throws IOException {
        if (moved() != null && !channel.isConnected() && !channel.connecting(this::advance, 0)) {
            return false;
        }
        return stream != null || channel.onTcp(tcp::finishConnect);
    }

    /** Ends the wait for a choice, once the channel has closed. */
    void cancel() {
        Optional.ofNullable(choice).ifPresent(RouteChoice::cancel);
    }

    /** Returns the peer, even once the channel is closed. */
    @Nullable
    InetSocketAddress peer() {
        return moved() == null ? (InetSocketAddress) tcp.socket().getRemoteSocketAddress() : movedPeer;
    }

    @Nullable
    InetSocketAddress local() {
        SocketStream current = stream;
        return current == null
                ? (InetSocketAddress) tcp.socket().getLocalSocketAddress()
                : requireNonNullElseGet(movedLocal, current::localAddress);
    }
}
