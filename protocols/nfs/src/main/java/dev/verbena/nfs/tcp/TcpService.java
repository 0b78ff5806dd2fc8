package dev.verbena.nfs.tcp;

import dev.verbena.Region;
import dev.verbena.common.Closer;
import dev.verbena.common.TcpListener;
import dev.verbena.common.TcpLoop;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Serves RPC on TCP ports. One thread reads all connections in turn, and does no file I/O. */
public final class TcpService implements AutoCloseable {
    private final RpcServer server;
    private final Closer closer = new Closer();
    private final TcpLoop loop;

    /** Those that wait for a buffer to read a call into. */
    private final Queue<TcpPeer> hungry = new ConcurrentLinkedQueue<>();

    public TcpService(RpcServer server, Consumer<IOException> onFailure) throws IOException {
        this.server = server;
        loop = closer.add(new TcpLoop("verbena-nfs-tcp", onFailure));
        server.whenCallBufferIsFree(() -> {
            for (TcpPeer peer; (peer = hungry.poll()) != null; ) {
                peer.resume();
            }
        });
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress listen(InetSocketAddress local) throws IOException {
        return closer.add(new TcpListener(local, this::onAccepted)).address();
    }

    private void onAccepted(SocketChannel socket) throws IOException {
        TcpPeer peer = new TcpPeer(this, server, loop, socket);
        if (server.admit(peer) == null) {
            peer.resume();
        } else {
            peer.drop();
        }
    }

    /** Returns null if there is none, and then resumes the peer once there may be. */
    @Nullable
    Region takeCallBuffer(TcpPeer peer) {
        hungry.add(peer);
        Region buffer = server.callBuffers.poll();
        if (buffer != null) {
            forget(peer);
        }
        return buffer;
    }

    void forget(TcpPeer peer) {
        hungry.remove(peer);
    }

    @Override
    public void close() {
        closer.close();
    }
}
