package dev.verbena.sdp.jdk;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.StandardSocketOptions;

/** The JDK's server socket or channel inside one of ours. */
public abstract class TcpPort implements Closeable {
    private final ServerSocket socket;

    TcpPort(ServerSocket socket) {
        this.socket = socket;
    }

    /** Returns the address that it got. */
    abstract InetSocketAddress bind(InetSocketAddress local, int backlog) throws IOException;

    /** Returns whether it has {@code SO_REUSEPORT}, with which other listeners may have the same port. */
    final boolean isShared() throws IOException {
        return socket.supportedOptions().contains(StandardSocketOptions.SO_REUSEPORT)
                && socket.getOption(StandardSocketOptions.SO_REUSEPORT);
    }

    /** Makes {@link #accept} wait without limit, whatever the program sets from now on. */
    abstract void takeOver() throws IOException;

    abstract Socket accept() throws IOException;

    @Override
    public final void close() throws IOException {
        socket.close();
    }
}
