package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.sdp.jdk.MovedPort.Arrival;
import dev.verbena.sdp.stream.Selectable;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketOption;
import java.nio.channels.AlreadyBoundException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** A {@link ServerSocketChannel} that picks its route when it binds. */
final class RoutedServerChannel extends ServerSocketChannel implements RoutableChannel {
    private final Router router;
    private final ServerSocketChannel tcp;
    private final List<RoutedKey> keys = new CopyOnWriteArrayList<>();
    private final RoutedServerSocket impl;
    private final ServerSocket socket;
    private volatile @Nullable InetSocketAddress boundTo;
    private volatile @Nullable MovedPort listener;

    RoutedServerChannel(SelectorProvider provider, Router router, ServerSocketChannel tcp) {
        super(provider);
        this.router = router;
        this.tcp = tcp;
        impl = new RoutedServerSocket(router, tcp.socket());
        socket = new Adaptor();
    }

    @Override
    public SelectableChannel tcp() {
        return tcp;
    }

    @Override
    public @Nullable Selectable moved() {
        return listener;
    }

    @Override
    public List<RoutedKey> keys() {
        return keys;
    }

    @Override
    public ServerSocket socket() {
        return socket;
    }

    @Override
    public ServerSocketChannel bind(@Nullable SocketAddress local, int backlog) throws IOException {
        // No key may register with the JDK's channel, nor may its mode change, while a moved port takes it over.
        synchronized (blockingLock()) {
            if (getLocalAddress() != null) {
                throw new AlreadyBoundException();
            }
            MovedPort opened = null;
            if (requireNonNullElse(local, new InetSocketAddress(0)) instanceof InetSocketAddress address) {
                opened = router.listen(address, backlog, new JdkPort());
                listener = opened;
            } else {
                // The JDK's channel knows what to throw.
                tcp.bind(local, backlog);
            }
            if (opened != null && !isOpen()) {
                opened.close();
            }
            InetSocketAddress bound = opened == null ? (InetSocketAddress) tcp.getLocalAddress() : opened.address;
            impl.bind(bound.getAddress(), bound.getPort());
            boundTo = bound;
        }
        keys.forEach(RoutedKey::review);
        return this;
    }

    @Override
    public @Nullable SocketChannel accept() throws IOException {
        return accept(0);
    }

    private @Nullable SocketChannel accept(int millis) throws IOException {
        MovedPort current = listener;
        // The JDK's channel knows what to throw once it is closed.
        if (current == null || !tcp.isOpen()) {
            try {
                SocketChannel accepted = millis > 0 ? tcp.socket().accept().getChannel() : tcp.accept();
                return accepted == null ? null : new RoutedChannel(provider(), router, accepted);
            } finally {
                if (!tcp.isOpen()) {
                    close();
                }
            }
        }
        return switch (isBlocking() ? await(current, millis) : poll(current)) {
            case Arrival.Moved(SocketStream stream) -> adopt(current, stream);
            case Arrival.ByTcp(Socket plain, int _) -> new RoutedChannel(provider(), router, plain.getChannel());
            case null -> null;
        };
    }

    private SocketChannel adopt(MovedPort current, SocketStream stream) throws IOException {
        try {
            return new RoutedChannel(provider(), router, router.channels().openSocketChannel())
                    .adopt(stream, current.address.getPort());
        } catch (IOException e) {
            current.putBack(stream);
            throw e;
        }
    }

    private @Nullable Arrival poll(MovedPort current) throws IOException {
        try {
            return current.accept(WaitMode.NEVER);
        } catch (SocketException e) {
            throw isOpen() ? e : new AsynchronousCloseException();
        }
    }

    private @Nullable Arrival await(MovedPort current, int millis) throws IOException {
        Arrival arrival = null;
        try {
            begin();
            arrival = current.accept(new WaitMode(true, millis, true));
            return arrival;
        } catch (InterruptedIOException e) {
            // A wait can see the interrupt status before the interrupting thread has come to this channel.
            begin();
            throw e;
        } finally {
            endAccept(arrival);
        }
    }

    private void endAccept(@Nullable Arrival accepted) throws AsynchronousCloseException {
        try {
            end(accepted != null);
        } catch (AsynchronousCloseException e) {
            if (accepted != null) {
                MovedPort.reset(accepted);
            }
            throw e;
        }
    }

    @Override
    public @Nullable SocketAddress getLocalAddress() throws IOException {
        if (!isOpen()) {
            throw new ClosedChannelException();
        }
        return boundTo;
    }

    @Override
    public <T> ServerSocketChannel setOption(SocketOption<T> name, T value) throws IOException {
        tcp.setOption(name, value);
        return this;
    }

    @Override
    public <T> T getOption(SocketOption<T> name) throws IOException {
        return tcp.getOption(name);
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return tcp.supportedOptions();
    }

    @Override
    protected void implConfigureBlocking(boolean block) throws IOException {
        if (listener == null) {
            configureTcp(block);
        }
    }

    @Override
    protected void implCloseSelectableChannel() throws IOException {
        Optional.ofNullable(listener).ifPresent(MovedPort::close);
        tcp.close();
    }

    private final class JdkPort extends TcpPort {
        JdkPort() {
            super(tcp.socket());
        }

        @Override
        InetSocketAddress bind(InetSocketAddress local, int backlog) throws IOException {
            return (InetSocketAddress) tcp.bind(local, backlog).getLocalAddress();
        }

        @Override
        void takeOver() throws IOException {
            keys.forEach(RoutedKey::cancelTcpKey);
            tcp.configureBlocking(true);
        }

        @Override
        Socket accept() throws IOException {
            return tcp.accept().socket();
        }
    }

    /** Its options are those of the JDK's channel inside, and its address is the one that {@link #impl} was told. */
    private final class Adaptor extends ServerSocket {
        /** A copy, which an accept can use while another thread closes the channel. */
        private volatile int timeout;

        Adaptor() {
            super(impl);
        }

        @Override
        public ServerSocketChannel getChannel() {
            return RoutedServerChannel.this;
        }

        @Override
        public void bind(@Nullable SocketAddress local, int backlog) throws IOException {
            ChannelSocket.asSocket(() -> getChannel().bind(local, backlog));
        }

        @Override
        public void setSoTimeout(int millis) throws SocketException {
            super.setSoTimeout(millis);
            timeout = millis;
        }

        @Override
        public Socket accept() throws IOException {
            int millis = timeout;
            if (millis > 0) {
                ChannelSocket.requireBlocking(getChannel());
            }
            return ChannelSocket.asSocket(() -> Optional.ofNullable(RoutedServerChannel.this.accept(millis)))
                    .orElseThrow(IllegalBlockingModeException::new)
                    .socket();
        }

        @Override
        public boolean isBound() {
            return boundTo != null;
        }

        @Override
        public boolean isClosed() {
            return !isOpen();
        }

        @Override
        public void close() throws IOException {
            getChannel().close();
        }
    }
}
