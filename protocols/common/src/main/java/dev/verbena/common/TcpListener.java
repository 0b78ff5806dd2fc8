package dev.verbena.common;

import dev.verbena.Addresses;
import dev.verbena.Device;
import java.io.Closeable;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

/** A TCP port, and the thread that accepts on it. */
public final class TcpListener implements AutoCloseable {
    private static final int BACKLOG = 1024;
    private static final Duration PAUSE_AFTER_FAILURE = Duration.ofMillis(100);

    private final ServerSocketChannel channel;
    private final InetSocketAddress address;
    private final Thread thread;

    /** A device that is bound to an address listens only there, and so does a TCP port beside it. */
    public static InetSocketAddress narrow(Device device, InetSocketAddress local) {
        return device.localAddress()
                .filter(bound ->
                        !bound.isAnyLocalAddress() && local.getAddress().isAnyLocalAddress())
                .map(bound -> new InetSocketAddress(bound, local.getPort()))
                .orElse(local);
    }

    /**
     * Listens at once.
     *
     * @param handler takes each socket over, and must not wait
     */
    public TcpListener(InetSocketAddress local, Handler handler) throws IOException {
        channel = ServerSocketChannel.open(
                local.getAddress() instanceof Inet6Address
                        ? StandardProtocolFamily.INET6
                        : StandardProtocolFamily.INET);
        try {
            channel.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(local, BACKLOG);
            address = (InetSocketAddress) channel.getLocalAddress();
        } catch (IOException e) {
            channel.close();
            throw new IOException(
                    "cannot listen on TCP " + Addresses.format(local) + ": " + e.getMessage()
                            + (e instanceof BindException ? "; choose another address or port" : ""),
                    e);
        }
        thread = Threads.start("verbena-accept-" + address.getPort(), () -> accept(handler));
    }

    /** Refuses a name where the options are given, and not only once a server starts. */
    public static InetSocketAddress requireResolved(InetSocketAddress local) {
        if (local.isUnresolved()) {
            throw new IllegalArgumentException("cannot listen on " + local + "; resolve the name first");
        }
        return local;
    }

    public InetSocketAddress address() {
        return address;
    }

    private void accept(Handler handler) {
        while (channel.isOpen()) {
            try {
                hand(channel.accept(), handler);
            } catch (IOException e) {
                if (channel.isOpen()) {
                    Log.warn("cannot accept on " + Addresses.format(address) + ": " + e.getMessage());
                    LockSupport.parkNanos(PAUSE_AFTER_FAILURE.toNanos());
                }
            }
        }
    }

    private static void hand(SocketChannel socket, Handler handler) {
        try {
            TcpSockets.configure(socket);
            handler.onAccepted(socket);
        } catch (IOException peerIsGone) {
            closeQuietly(socket);
        }
    }

    public static void closeQuietly(Closeable channel) {
        try {
            channel.close();
        } catch (IOException e) {
            Log.info("a socket did not close well: " + e.getMessage());
        }
    }

    @Override
    public void close() {
        closeQuietly(channel);
        Threads.awaitEnd(thread);
    }

    /** Takes a new connection. */
    public interface Handler {
        void onAccepted(SocketChannel socket) throws IOException;
    }
}
