package dev.verbena.sdp.mapper;

import dev.verbena.common.Closer;
import dev.verbena.sdp.stream.ServingThread;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;

/**
 * Sends one server's {@link PortMapping} to whoever connects. Each server has a mapper of its own, so no process has to answer for another, as it would on
 * the one port of the standard's mapper. Thread-safe.
 */
public final class PortMapper {
    private static final int BACKLOG = 1024;

    private final ServerSocketChannel listener;
    private final byte[] answer;
    private final Confirmer confirmer;
    private final ServingThread thread;

    /** Starts to answer for the server that listens on an address. {@code jdk} is the JDK's own provider. */
    public PortMapper(SelectorProvider jdk, InetSocketAddress server, PortMapping mapping, Confirmer confirmer)
            throws IOException {
        this.confirmer = confirmer;
        answer = mapping.encode();
        listener = bindFirstFree(jdk, PortMapping.mappersOf(server));
        thread = new ServingThread("verbena-sdp-mapper-" + server.getPort(), listener, this::answerOne);
        thread.start();
    }

    private static ServerSocketChannel bindFirstFree(SelectorProvider jdk, List<InetSocketAddress> addresses)
            throws IOException {
        String reason = null;
        for (InetSocketAddress address : addresses) {
            ServerSocketChannel listener = jdk.openServerSocketChannel();
            try {
                return listener.bind(address, BACKLOG);
            } catch (IOException e) {
                listener.close();
                reason = e.getMessage();
            }
        }
        List<Integer> ports = addresses.stream().map(InetSocketAddress::getPort).toList();
        throw new BindException("its mapper can have none of the ports " + ports + ": " + reason);
    }

    private void answerOne() throws IOException {
        Socket asker = listener.accept().socket();
        try {
            // A new socket has room for it, so no asker can hold this thread.
            asker.getOutputStream().write(answer);
            confirmer.serve(asker, answer);
        } catch (IOException reset) {
            // That is the asker's loss alone, and no reason to pause.
            Closer.closeOrWarn(asker);
        }
    }

    public void close() {
        thread.close();
    }
}
