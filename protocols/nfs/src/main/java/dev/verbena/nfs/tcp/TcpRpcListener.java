package dev.verbena.nfs.tcp;

import dev.verbena.common.Admission;
import dev.verbena.common.Closer;
import dev.verbena.common.TcpListener;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** Serves RPC on TCP ports. One thread reads from all connections, and never waits for a disk. Thread-safe. */
public final class TcpRpcListener implements AutoCloseable {
    private final RpcServer server;
    private final Closer ports = new Closer();
    private final Selector selector = Selector.open();

    /** Connections to serve whether or not their sockets are ready. In a queue, one that stays busy would gain a turn each round. */
    private final Set<TcpServerTransport> woken = ConcurrentHashMap.newKeySet();

    private final Thread thread;
    private volatile boolean closed;

    public TcpRpcListener(RpcServer server, Consumer<IOException> onFailure) throws IOException {
        this.server = server;
        thread = Threads.start("verbena-nfs-tcp", () -> run(onFailure));
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress listen(InetSocketAddress local) throws IOException {
        return ports.add(new TcpListener(local, this::onAccepted)).address();
    }

    private void onAccepted(SocketChannel socket) throws IOException {
        Admission admission = Admission.of(socket, server.allowed);
        TcpServerTransport connection = new TcpServerTransport(server, socket, selector, this::wakeUp);
        if (server.admit(connection, admission) == null) {
            wakeUp(connection);
        } else {
            connection.drop();
        }
    }

    private void wakeUp(TcpServerTransport connection) {
        woken.add(connection);
        selector.wakeup();
    }

    private void run(Consumer<IOException> onFailure) {
        try {
            while (!closed) {
                selector.select(key -> ((TcpServerTransport) key.attachment()).serve());
                for (TcpServerTransport connection : List.copyOf(woken)) {
                    woken.remove(connection);
                    connection.serve();
                }
            }
            List.copyOf(selector.keys()).forEach(key -> ((TcpServerTransport) key.attachment()).close());
        } catch (IOException | RuntimeException | Error e) {
            onFailure.accept(new IOException("the TCP service failed: " + e, e));
        }
    }

    @Override
    public void close() {
        ports.close();
        closed = true;
        selector.wakeup();
        Threads.awaitEnd(thread);
        TcpListener.closeQuietly(selector);
    }
}
