package dev.verbena.nfs.tcp;

import dev.verbena.common.TcpListener;
import dev.verbena.common.Threads;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Serves RPC on TCP ports. */
public final class TcpService implements AutoCloseable {
    private final RpcServer server;
    private final List<TcpListener> listeners = new ArrayList<>();
    private final ExecutorService threads = Executors.newThreadPerTaskExecutor(
            Thread.ofVirtual().name("verbena-nfs-tcp").factory());

    public TcpService(RpcServer server) {
        this.server = server;
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress listen(InetSocketAddress local) throws IOException {
        listeners.add(new TcpListener(local, this::onAccepted));
        return listeners.getLast().address();
    }

    private void onAccepted(SocketChannel socket) throws IOException {
        TcpPeer peer = new TcpPeer(server, socket);
        if (server.admit(peer) != null) {
            socket.close();
            return;
        }
        threads.execute(peer::readCalls);
        threads.execute(peer::writeReplies);
    }

    @Override
    public void close() {
        listeners.forEach(TcpListener::close);
        server.dropAll();
        Threads.awaitEnd(threads);
    }
}
