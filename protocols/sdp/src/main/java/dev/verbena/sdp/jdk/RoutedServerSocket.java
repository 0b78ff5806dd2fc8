package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNull;

import dev.verbena.sdp.stream.SdpListener;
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

/** The {@code SocketImpl} of a {@link ServerSocket} that uses SDP or TCP, as the rules say. */
public final class RoutedServerSocket extends SocketImpl {
    private final Router router;
    private final ServerSocket tcp;
    private volatile @Nullable SdpListener listening;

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
        if (!tcp.isClosed() && router.rules().coverBind(local)) {
            SdpListener opened = router.listen(local, backlog);
            listening = opened;
            localport = opened.address().getPort();
        } else {
            tcp.bind(local, backlog);
            localport = tcp.getLocalPort();
        }
    }

    @Override
    protected void accept(SocketImpl socket) throws IOException {
        if (!(socket instanceof RoutedSocket routed)) {
            throw new SocketException("this server socket accepts only into sockets of its own kind");
        }
        SdpListener current = listening;
        if (current == null) {
            routed.adopt(Router.interruptibly(tcp::isClosed, tcp::accept));
        } else {
            routed.adopt(requireNonNull(current.accept(WaitMode.onASocket(tcp.getSoTimeout()))));
        }
    }

    @Override
    protected synchronized void close() throws IOException {
        tcp.close();
        Optional.ofNullable(listening).ifPresent(SdpListener::close);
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
            case SO_TIMEOUT -> tcp.setSoTimeout((Integer) value);
            case SO_RCVBUF -> tcp.setReceiveBufferSize((Integer) value);
            case SO_REUSEADDR -> tcp.setReuseAddress((Boolean) value);
            default -> throw new SocketException("Unknown option " + id);
        }
    }

    @Override
    public Object getOption(int id) throws SocketException {
        try {
            return switch (id) {
                case SO_TIMEOUT -> tcp.getSoTimeout();
                case SO_RCVBUF -> tcp.getReceiveBufferSize();
                case SO_REUSEADDR -> tcp.getReuseAddress();
                default -> throw new SocketException("Unknown option " + id);
            };
        } catch (IOException e) {
            throw new SocketException(e.getMessage(), e);
        }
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
}
