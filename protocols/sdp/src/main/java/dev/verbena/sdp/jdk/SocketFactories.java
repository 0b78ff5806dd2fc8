package dev.verbena.sdp.jdk;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;
import org.jspecify.annotations.Nullable;

/** The factories of sockets and server sockets. */
public final class SocketFactories {
    private SocketFactories() {}

    public static SocketFactory sockets(Router router) {
        return new SocketFactory() {
            @Override
            public Socket createSocket() throws IOException {
                return new RoutedSocket(router).toSocket();
            }

            @Override
            public Socket createSocket(String host, int port) throws IOException {
                return createSocket(InetAddress.getByName(host), port);
            }

            @Override
            public Socket createSocket(InetAddress host, int port) throws IOException {
                Socket socket = createSocket();
                socket.connect(new InetSocketAddress(host, port));
                return socket;
            }

            @Override
            public Socket createSocket(String host, int port, @Nullable InetAddress local, int localPort)
                    throws IOException {
                return createSocket(InetAddress.getByName(host), port, local, localPort);
            }

            @Override
            public Socket createSocket(InetAddress host, int port, @Nullable InetAddress local, int localPort)
                    throws IOException {
                Socket socket = createSocket();
                try {
                    socket.bind(new InetSocketAddress(local, localPort));
                    socket.connect(new InetSocketAddress(host, port));
                    return socket;
                } catch (IOException | RuntimeException e) {
                    socket.close();
                    throw e;
                }
            }
        };
    }

    public static ServerSocketFactory serverSockets(Router router) {
        return new ServerSocketFactory() {
            @Override
            public ServerSocket createServerSocket() throws IOException {
                return new RoutedServerSocket(router).toServerSocket();
            }

            @Override
            public ServerSocket createServerSocket(int port) throws IOException {
                return createServerSocket(port, 0);
            }

            @Override
            public ServerSocket createServerSocket(int port, int backlog) throws IOException {
                return createServerSocket(port, backlog, null);
            }

            @Override
            public ServerSocket createServerSocket(int port, int backlog, @Nullable InetAddress local)
                    throws IOException {
                ServerSocket socket = createServerSocket();
                socket.bind(new InetSocketAddress(local, port), backlog);
                return socket;
            }
        };
    }
}
