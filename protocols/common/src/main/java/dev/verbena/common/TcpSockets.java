package dev.verbena.common;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.UnsupportedAddressTypeException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import jdk.net.ExtendedSocketOptions;

/** Opens, connects and sets up the protocols' plain TCP sockets. */
public final class TcpSockets {
    // The probes span 90 s, so they outlast a cut link of 60 s whenever it begins. A dead peer is found after 120 s.
    private static final int KEEP_ALIVE_IDLE_SECONDS = 30;
    private static final int KEEP_ALIVE_INTERVAL_SECONDS = 10;
    private static final int KEEP_ALIVE_PROBES = 9;

    private TcpSockets() {}

    /**
     * Returns a socket that is not yet bound or connected.
     *
     * @throws RdmaException with {@link Reason#OUT_OF_RESOURCES} if the system refuses one
     */
    public static SocketChannel open() throws RdmaException {
        try {
            return SocketChannel.open();
        } catch (IOException e) {
            throw new RdmaException(Reason.OUT_OF_RESOURCES, "this process cannot open a socket: " + e.getMessage(), e);
        }
    }

    /**
     * Returns a socket that is not yet connected, and whose connection will come from an address.
     *
     * @param source as {@code Device.localAddress} gives it. If it is empty or a wildcard, the route chooses
     * @throws RdmaException with {@link Reason#ADDRESS_UNAVAILABLE} if the socket cannot be bound there
     */
    public static SocketChannel open(Optional<InetAddress> source) throws RdmaException {
        SocketChannel socket = open();
        if (source.isEmpty() || source.get().isAnyLocalAddress()) {
            return socket;
        }
        try {
            return socket.bind(new InetSocketAddress(source.get(), 0));
        } catch (IOException | UnsupportedAddressTypeException e) {
            TcpListener.closeQuietly(socket);
            throw new RdmaException(
                    Reason.ADDRESS_UNAVAILABLE,
                    "cannot connect from " + Addresses.format(source.get()) + " (" + e.getMessage()
                            + "); bind to an address of this machine that has a free port",
                    e);
        }
    }

    /** Turns Nagle's algorithm off, and keep-alives on. */
    static void configure(SocketChannel socket) throws IOException {
        socket.setOption(StandardSocketOptions.TCP_NODELAY, true).setOption(StandardSocketOptions.SO_KEEPALIVE, true);
        if (socket.supportedOptions().contains(ExtendedSocketOptions.TCP_KEEPIDLE)) {
            socket.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, KEEP_ALIVE_IDLE_SECONDS)
                    .setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, KEEP_ALIVE_INTERVAL_SECONDS)
                    .setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, KEEP_ALIVE_PROBES);
        }
    }

    /**
     * Connects a blocking socket. The caller closes it if this fails.
     *
     * @throws SocketTimeoutException if the server stays silent
     * @throws RdmaException with {@link Reason#OUT_OF_RESOURCES} if the local ports are used up
     */
    public static void connect(SocketChannel socket, InetSocketAddress server, Duration timeout) throws IOException {
        if (server.isUnresolved()) {
            throw new UnknownHostException("cannot resolve '" + server.getHostString() + "'");
        }
        if (socket.getLocalAddress() instanceof InetSocketAddress source
                && !source.getAddress().isAnyLocalAddress()
                && (source.getAddress() instanceof Inet6Address) != (server.getAddress() instanceof Inet6Address)) {
            throw new RdmaException(
                    Reason.NO_ROUTE,
                    "no route leads from " + Addresses.format(source.getAddress()) + " to "
                            + Addresses.format(server.getAddress()) + ": one is IPv4 and the other IPv6");
        }
        configure(socket);
        CompletableFuture<Boolean> inTime = Timeouts.schedule(timeout, () -> TcpListener.closeQuietly(socket));
        try {
            socket.connect(server);
        } catch (IOException e) {
            if (inTime.complete(true)) {
                throw e instanceof BindException && hasSourceAddressFor(server)
                        ? new RdmaException(Reason.OUT_OF_RESOURCES, "this machine has no free local TCP port", e)
                        : e;
            }
        } finally {
            inTime.complete(true);
        }
        if (!inTime.join()) {
            throw new SocketTimeoutException("it has not accepted a connection within " + timeout.toMillis() + " ms");
        }
    }

    /** The system has one error for a lack of ports and a lack of an address. Connecting a UDP socket tells them apart, and sends nothing. */
    private static boolean hasSourceAddressFor(InetSocketAddress server) {
        try (DatagramChannel probe = DatagramChannel.open()) {
            return probe.connect(server).isConnected();
        } catch (IOException e) {
            // UDP may be out of ports too, which shows as another error.
            return !(e instanceof BindException);
        }
    }
}
