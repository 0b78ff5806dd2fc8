package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.sdp.stream.IoSupplier;
import dev.verbena.sdp.stream.SocketStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.AlreadyBoundException;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.NotYetBoundException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.UnresolvedAddressException;
import java.nio.channels.UnsupportedAddressTypeException;
import org.jspecify.annotations.Nullable;

/** A channel's {@link SocketChannel#socket}. Its options are those of the JDK's channel inside. */
final class ChannelSocket extends Socket {
    private final RoutedChannel channel;

    /** A copy, which a read can use while another thread closes the channel. */
    private volatile int timeout;

    ChannelSocket(RoutedChannel channel) throws SocketException {
        super(new RoutedSocket(channel.router, channel.tcp.socket(), Proxies.NONE) {
            @Override
            @Nullable
            SocketStream stream() {
                return channel.route.stream;
            }
        });
        this.channel = channel;
    }

    /** A channel says with unchecked exceptions what a socket says with checked ones. Its checked ones pass, as in the JDK. */
    static <T> T asSocket(IoSupplier<T> call) throws IOException {
        try {
            return call.make();
        } catch (AlreadyBoundException e) {
            throw new SocketException("Already bound", e);
        } catch (AlreadyConnectedException e) {
            throw new SocketException("Already connected", e);
        } catch (NotYetBoundException e) {
            throw new SocketException("Socket is not bound yet", e);
        } catch (NotYetConnectedException e) {
            throw new SocketException("Socket is not connected", e);
        } catch (UnresolvedAddressException e) {
            throw new SocketException("Unresolved address", e);
        } catch (UnsupportedAddressTypeException e) {
            throw new SocketException("Unsupported address type", e);
        }
    }

    static void requireBlocking(SelectableChannel channel) {
        if (!channel.isBlocking()) {
            throw new IllegalBlockingModeException();
        }
    }

    @Override
    public SocketChannel getChannel() {
        return channel;
    }

    @Override
    public void connect(@Nullable SocketAddress peer, int millis) throws IOException {
        if (!channel.route.goesByRules(peer)) {
            channel.onTcp(() -> {
                channel.tcp.socket().connect(peer, millis);
                return true;
            });
            return;
        }
        if (peer == null || millis < 0) {
            throw new IllegalArgumentException("connect needs an address, and a timeout that is not negative");
        }
        requireBlocking(channel);
        if (isClosed()) {
            throw new AsynchronousCloseException();
        }
        asSocket(() -> channel.route.connect(peer, millis));
    }

    @Override
    public void bind(@Nullable SocketAddress local) throws IOException {
        asSocket(() -> channel.bind(local));
    }

    @Override
    public @Nullable InetAddress getInetAddress() {
        InetSocketAddress peer = channel.route.peer();
        return peer == null ? null : peer.getAddress();
    }

    @Override
    public int getPort() {
        InetSocketAddress peer = channel.route.peer();
        return peer == null ? 0 : peer.getPort();
    }

    @Override
    public InetAddress getLocalAddress() {
        return requireNonNullElse(isClosed() ? null : channel.route.local(), new InetSocketAddress(0))
                .getAddress();
    }

    @Override
    public int getLocalPort() {
        InetSocketAddress local = channel.route.local();
        return local == null ? -1 : local.getPort();
    }

    @Override
    public @Nullable SocketAddress getRemoteSocketAddress() {
        return channel.route.peer();
    }

    @Override
    public InputStream getInputStream() throws IOException {
        requireUsable(isInputShutdown(), "input");
        if (channel.route.stream != null) {
            return SocketStreams.input(this::readMoved, channel::available, channel);
        }
        InputStream tcp = channel.tcp.socket().getInputStream();
        return SocketStreams.input(into -> channel.onTcp(() -> SocketStreams.read(tcp, into)), tcp::available, channel);
    }

    private int readMoved(ByteBuffer into) throws IOException {
        requireOpenAndBlocking();
        return channel.read(into, timeout);
    }

    @Override
    public OutputStream getOutputStream() throws IOException {
        requireUsable(isOutputShutdown(), "output");
        if (channel.route.stream != null) {
            return SocketStreams.output(
                    from -> {
                        requireOpenAndBlocking();
                        return channel.writeFully(from);
                    },
                    channel);
        }
        OutputStream tcp = channel.tcp.socket().getOutputStream();
        return SocketStreams.output(from -> channel.onTcp(() -> SocketStreams.write(tcp, from)), channel);
    }

    private void requireOpenAndBlocking() throws ClosedChannelException {
        if (isClosed()) {
            throw new ClosedChannelException();
        }
        requireBlocking(channel);
    }

    private void requireUsable(boolean isShut, String direction) throws SocketException {
        if (!channel.isConnected()) {
            throw new SocketException(isClosed() ? "Socket is closed" : "Socket is not connected");
        }
        if (isShut) {
            throw new SocketException("Socket " + direction + " is shutdown");
        }
    }

    @Override
    public void setSoTimeout(int millis) throws SocketException {
        super.setSoTimeout(millis);
        timeout = millis;
    }

    @Override
    public void sendUrgentData(int data) throws IOException {
        if (channel.route.stream != null) {
            throw new SocketException("Urgent data not supported");
        }
        channel.tcp.socket().sendUrgentData(data);
    }

    @Override
    public void shutdownInput() throws IOException {
        asSocket(channel::shutdownInput);
    }

    @Override
    public void shutdownOutput() throws IOException {
        asSocket(channel::shutdownOutput);
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }

    @Override
    public boolean isConnected() {
        return channel.isConnected();
    }

    @Override
    public boolean isBound() {
        return channel.route.local() != null;
    }

    @Override
    public boolean isClosed() {
        return !channel.isOpen();
    }

    @Override
    public boolean isInputShutdown() {
        return channel.inputShut || channel.tcp.socket().isInputShutdown();
    }

    @Override
    public boolean isOutputShutdown() {
        return channel.outputShut || channel.tcp.socket().isOutputShutdown();
    }

    @Override
    public String toString() {
        return isConnected()
                ? "Socket[addr=" + getInetAddress() + ",port=" + getPort() + ",localport=" + getLocalPort() + "]"
                : "Socket[unconnected]";
    }
}
