package dev.verbena.nfs.tcp;

import dev.verbena.common.LocalAddresses;
import dev.verbena.common.TcpSockets;
import dev.verbena.nfs.rpc.PendingRequests;
import dev.verbena.nfs.rpc.RpcClientTransport;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.channels.UnsupportedAddressTypeException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes the TCP connections of one client, on one thread. Each comes from the address and port of the last, because
 * Linux's server knows a repeated call only if they are the same too.
 */
public final class TcpConnector implements RpcClientTransport.Connector {
    private static final int HIGHEST_RESERVED_PORT = 1023;
    private static final int LOWEST_RESERVED_PORT = 665;

    private final InetSocketAddress server;
    private final Optional<InetAddress> source;
    private final Duration timeout;
    private final boolean reservedPort;
    private @Nullable InetSocketAddress last;

    /**
     * Connects nothing yet.
     *
     * @param source the address to come from, or empty for that of the route
     * @param reservedPort whether to come from a port below 1024 if that is allowed, as servers demand by default
     */
    public TcpConnector(
            InetSocketAddress server, Optional<InetAddress> source, Duration timeout, boolean reservedPort) {
        this.server = server;
        this.source = source;
        this.timeout = timeout;
        this.reservedPort = reservedPort;
    }

    @Override
    public RpcClientTransport dial(PendingRequests requests) throws IOException {
        SocketChannel socket = open();
        try {
            TcpSockets.connect(socket, server, timeout);
            last = (InetSocketAddress) socket.getLocalAddress();
            return new TcpClientTransport(socket, requests);
        } catch (IOException e) {
            socket.close();
            throw e;
        }
    }

    /** If no port of its choice can be had, the system picks one. */
    private SocketChannel open() throws IOException {
        List<InetSocketAddress> choices = choices();
        SocketChannel socket = TcpSockets.open();
        for (InetSocketAddress local : choices) {
            try {
                return socket.bind(local);
            } catch (IOException | UnsupportedAddressTypeException takenOrForbidden) {
                // The next may do.
            }
        }
        socket.close();
        return TcpSockets.open(source);
    }

    private List<InetSocketAddress> choices() {
        Optional<InetAddress> from = reservedPort
                ? source.filter(address -> !address.isAnyLocalAddress()).or(this::sourceOfRoute)
                : Optional.empty();
        // On one host, a socket on the port of a server that is down would connect to itself.
        Stream<InetSocketAddress> reserved = from.stream()
                .flatMap(address -> IntStream.iterate(
                                HIGHEST_RESERVED_PORT, port -> port >= LOWEST_RESERVED_PORT, port -> port - 1)
                        .filter(port -> port != server.getPort())
                        .mapToObj(port -> new InetSocketAddress(address, port)));
        return Stream.concat(Stream.ofNullable(last), reserved).toList();
    }

    /** If there is no route, the TCP connection will say so. */
    private Optional<InetAddress> sourceOfRoute() {
        try {
            return LocalAddresses.sourceFor(server);
        } catch (IOException | UnsupportedAddressTypeException e) {
            return Optional.empty();
        }
    }
}
