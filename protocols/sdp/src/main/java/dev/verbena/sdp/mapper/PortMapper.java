package dev.verbena.sdp.mapper;

import dev.verbena.sdp.stream.ServingThread;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;

/**
 * Sends one server's {@link PortMapping} to whoever connects, and closes. It reads nothing and keeps no state. Each server has a mapper of its own, so no
 * process has to answer for another, as it would on the one port of the standard's mapper. Thread-safe.
 */
public final class PortMapper {
    private static final int BACKLOG = 1024;

    private final ServerSocketChannel listener;
    private final ByteBuffer answer;
    private final ServingThread thread;

    /** Starts to answer for the server that listens on an address. {@code jdk} is the JDK's own provider. */
    public PortMapper(SelectorProvider jdk, InetSocketAddress server, PortMapping mapping) throws IOException {
        InetSocketAddress address = PortMapping.mapperOf(server);
        answer = mapping.encode();
        listener = jdk.openServerSocketChannel();
        try {
            listener.bind(address, BACKLOG);
        } catch (IOException e) {
            listener.close();
            throw new BindException("its mapper cannot have port " + address.getPort() + ": " + e.getMessage());
        }
        thread = new ServingThread("verbena-sdp-mapper-" + server.getPort(), listener, this::answerOne);
        thread.start();
    }

    private void answerOne() throws IOException {
        SocketChannel asker = listener.accept();
        // A new socket has room for it, so no asker can hold this thread.
        try (asker) {
            asker.write(answer.rewind());
        } catch (IOException reset) {
            // That is the asker's loss alone, and no reason to pause.
        }
    }

    public void close() {
        thread.close();
    }
}
