package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The {@code SocketImpl} of a {@link ServerSocket} that is moved or uses TCP alone, as the rules say. */
public final class RoutedServerSocket extends SocketImpl {
    private final Router router;
    private final ServerSocket tcp;
    private volatile @Nullable MovedPort moved;

    /** The JDK's socket has it too, unless the port is moved. */
    private volatile int timeout;

    public RoutedServerSocket(Router router) throws IOException {
        this(router, router.serverSockets().make());
    }

    RoutedServerSocket(Router router, ServerSocket tcp) {
        this.router = router;
        this.tcp = tcp;
    }

    public ServerSocket toServerSocket() {
        return new ServerSocket(this) {
            @Override
            public Socket accept() throws IOException {
                if (isClosed() || !isBound()) {
                    throw new SocketException(isClosed() ? "Socket is closed" : "Socket is not bound yet");
                }
                Socket socket = new RoutedSocket(router).toSocket();
                implAccept(socket);
                return socket;
            }
        };
    }

    @Override
    protected void create(boolean isStream) {}

    /** {@link #listen} follows at once. */
    @Override
    protected void bind(InetAddress host, int port) {
        address = host;
        localport = port;
    }

    @Override
    protected synchronized void listen(int backlog) throws IOException {
        InetSocketAddress local = new InetSocketAddress(address, localport);
        if (tcp.isClosed()) {
            throw new SocketException("Socket is closed");
        }
        MovedPort opened = router.listen(local, backlog, new JdkPort());
        moved = opened;
        localport = opened == null ? tcp.getLocalPort() : opened.address.getPort();
    }

    private synchronized void setTimeout(int millis) throws SocketException {
        tcp.setSoTimeout(moved == null ? millis : 0);
        timeout = millis;
    }

    @Override
    protected void accept(SocketImpl socket) throws IOException {
        if (!(socket instanceof RoutedSocket routed)) {
            throw new SocketException("this server socket accepts only into sockets of its own kind");
        }
        MovedPort current = moved;
        if (current == null) {
            routed.adopt(Router.interruptibly(tcp::isClosed, tcp::accept), -1);
            return;
        }
        MovedPort.Arrival arrival = current.accept(WaitMode.onASocket(timeout));
        if (arrival instanceof MovedPort.Arrival.Moved(SocketStream stream)) {
            try {
                routed.adopt(stream, localport);
            } catch (SocketException e) {
                current.putBack(stream);
                throw e;
            }
        } else if (arrival instanceof MovedPort.Arrival.ByTcp(Socket plain, int firstByte)) {
            routed.adopt(plain, firstByte);
        }
    }

    @Override
    protected synchronized void close() throws IOException {
        Optional.ofNullable(moved).ifPresent(MovedPort::close);
        tcp.close();
    }

    @Override
    protected <T> void setOption(SocketOption<T> name, T value) throws IOException {
        tcp.setOption(name, value);
    }

    @Override
    protected <T> T getOption(SocketOption<T> name) throws IOException {
        return tcp.getOption(name);
    }

    @Override
    protected Set<SocketOption<?>> supportedOptions() {
        return tcp.supportedOptions();
    }

    @Override
    public void setOption(int id, Object value) throws SocketException {
        switch (id) {
            case SO_TIMEOUT -> setTimeout((Integer) value);
            case SO_RCVBUF -> tcp.setReceiveBufferSize((Integer) value);
            case SO_REUSEADDR -> tcp.setReuseAddress((Boolean) value);
            default -> throw new SocketException("Unknown option " + id);
        }
    }

    @Override
    public Object getOption(int id) throws SocketException {
        return switch (id) {
            case SO_TIMEOUT -> timeout;
            case SO_RCVBUF -> tcp.getReceiveBufferSize();
            case SO_REUSEADDR -> tcp.getReuseAddress();
            default -> throw new SocketException("Unknown option " + id);
        };
    }

    private static SocketException notConnected() {
        return new SocketException("A server socket has no connection");
    }

    @Override
    protected void connect(String host, int port) throws SocketException {
        throw notConnected();
    }

    @Override
    protected void connect(InetAddress host, int port) throws SocketException {
        throw notConnected();
    }

    @Override
    protected void connect(SocketAddress peer, int millis) throws SocketException {
        throw notConnected();
    }

    @Override
    protected InputStream getInputStream() throws SocketException {
        throw notConnected();
    }

    @Override
    protected OutputStream getOutputStream() throws SocketException {
        throw notConnected();
    }

    @Override
    protected int available() throws SocketException {
        throw notConnected();
    }

    @Override
    protected void sendUrgentData(int data) throws SocketException {
        throw notConnected();
    }

    private final class JdkPort extends TcpPort {
        JdkPort() {
            super(tcp);
        }

        @Override
        InetSocketAddress bind(InetSocketAddress local, int backlog) throws IOException {
            tcp.bind(local, backlog);
            return (InetSocketAddress) tcp.getLocalSocketAddress();
        }

        @Override
        void takeOver() throws SocketException {
            tcp.setSoTimeout(0);
        }

        @Override
        Socket accept() throws IOException {
            return tcp.accept();
        }
    }
}
