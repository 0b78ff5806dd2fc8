package dev.verbena.nfs.tcp;

import dev.verbena.common.TcpSockets;
import dev.verbena.nfs.rpc.Line;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Makes the TCP connections of one client, on one thread. Each comes from the port of the last, because Linux's server
 * and nfs-ganesha know a repeated call only if the port is the same too.
 */
public final class TcpDialler implements Line.Dialler {
    private static final int HIGHEST_RESERVED_PORT = 1023;
    private static final int LOWEST_RESERVED_PORT = 665;

    private final InetSocketAddress server;
    private final @Nullable InetAddress source;
    private final Duration timeout;
    private final boolean reservedPort;
    private int lastPort;

    /**
     * Connects nothing yet.
     *
     * @param source the address to come from, or null for that of the route
     * @param reservedPort whether to come from a port below 1024 if that is allowed, as servers demand by default
     */
    public TcpDialler(InetSocketAddress server, @Nullable InetAddress source, Duration timeout, boolean reservedPort) {
        this.server = server;
        this.source = source;
        this.timeout = timeout;
        this.reservedPort = reservedPort;
    }

    @Override
    public Line dial() throws IOException {
        SocketChannel socket = TcpSockets.open();
        try {
            bind(socket);
            TcpSockets.connect(socket, server, timeout);
            lastPort = socket.socket().getLocalPort();
            return new TcpLine(socket);
        } catch (IOException e) {
            socket.close();
            throw e;
        }
    }

    private void bind(SocketChannel socket) throws IOException {
        if (lastPort != 0 && tryBind(socket, lastPort)) {
            return;
        }
        for (int port = HIGHEST_RESERVED_PORT; reservedPort && port >= LOWEST_RESERVED_PORT; port--) {
            // On one host, a socket on the port of a server that is down would connect to itself.
            if (port != server.getPort() && tryBind(socket, port)) {
                return;
            }
        }
        if (source != null) {
            socket.bind(new InetSocketAddress(source, 0));
        }
    }

    private boolean tryBind(SocketChannel socket, int port) throws IOException {
        try {
            socket.bind(new InetSocketAddress(source, port));
            return true;
        } catch (BindException takenOrForbidden) {
            return false;
        }
    }
}
