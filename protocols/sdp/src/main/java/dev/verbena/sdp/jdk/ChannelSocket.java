package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.sdp.stream.Stream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.channels.AlreadyBoundException;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.NotYetBoundException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.UnresolvedAddressException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A channel's {@link SocketChannel#socket}. Its options are those of the JDK's channel inside. */
final class ChannelSocket extends Socket {
    private final RoutedChannel channel;

    ChannelSocket(RoutedChannel channel) throws SocketException {
        super(new RoutedSocket(channel.router, channel.tcp.socket()));
        this.channel = channel;
    }

    /** A channel says with unchecked exceptions what a socket says with checked ones. */
    static <T> T asSocket(Router.Maker<T> call) throws IOException {
        try {
            return call.make();
        } catch (AlreadyBoundException
                | AlreadyConnectedException
                | NotYetConnectedException
                | NotYetBoundException e) {
            throw new SocketException(e.getClass().getSimpleName(), e);
        } catch (UnresolvedAddressException e) {
            throw new UnknownHostException("Unresolved address");
        } catch (ClosedChannelException e) {
            throw new SocketException(
                    e instanceof ClosedByInterruptException ? "Closed by interrupt" : "Socket is closed", e);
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
    public void connect(SocketAddress peer, int millis) throws IOException {
        if (!(peer instanceof InetSocketAddress) || millis < 0) {
            throw new IllegalArgumentException("connect needs an IP address, and a timeout that is not negative");
        }
        requireBlocking(channel);
        asSocket(() -> channel.connect(peer, millis));
    }

    @Override
    public void bind(@Nullable SocketAddress local) throws IOException {
        asSocket(() -> channel.bind(local));
    }

    @Override
    public @Nullable InetAddress getInetAddress() {
        return Optional.ofNullable(channel.peer())
                .map(InetSocketAddress::getAddress)
                .orElse(null);
    }

    @Override
    public int getPort() {
        return Optional.ofNullable(channel.peer())
                .map(InetSocketAddress::getPort)
                .orElse(0);
    }

    @Override
    public InetAddress getLocalAddress() {
        return requireNonNullElse(isClosed() ? null : channel.local(), new InetSocketAddress(0))
                .getAddress();
    }

    @Override
    public int getLocalPort() {
        return Optional.ofNullable(channel.local())
                .map(InetSocketAddress::getPort)
                .orElse(-1);
    }

    @Override
    public @Nullable SocketAddress getRemoteSocketAddress() {
        return channel.peer();
    }

    @Override
    public InputStream getInputStream() throws IOException {
        Stream stream = usable(channel.inputShut);
        if (stream == null) {
            return new FilterInputStream(channel.tcp.socket().getInputStream()) {
                @Override
                public void close() throws IOException {
                    channel.close();
                }
            };
        }
        return Streams.input(
                (into, millis) -> {
                    requireBlocking(channel);
                    return asSocket(() -> channel.read(into, millis));
                },
                stream,
                channel.tcp.socket(),
                channel);
    }

    @Override
    public OutputStream getOutputStream() throws IOException {
        usable(channel.outputShut);
        return Streams.output(
                from -> {
                    requireBlocking(channel);
                    return asSocket(() -> channel.write(from));
                },
                channel);
    }

    private @Nullable Stream usable(boolean shut) throws SocketException {
        if (shut || !channel.isConnected()) {
            throw new SocketException(
                    isClosed() ? "Socket is closed" : shut ? "Socket is shut down" : "Socket is not connected");
        }
        return channel.sdp();
    }

    @Override
    public void sendUrgentData(int data) throws IOException {
        if (channel.sdp() != null) {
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
        return channel.local() != null;
    }

    @Override
    public boolean isClosed() {
        return !channel.isOpen();
    }

    @Override
    public boolean isInputShutdown() {
        return channel.inputShut;
    }

    @Override
    public boolean isOutputShutdown() {
        return channel.outputShut;
    }

    @Override
    public String toString() {
        return isConnected()
                ? "Socket[addr=" + getInetAddress() + ",port=" + getPort() + ",localport=" + getLocalPort() + "]"
                : "Socket[unconnected]";
    }
}
