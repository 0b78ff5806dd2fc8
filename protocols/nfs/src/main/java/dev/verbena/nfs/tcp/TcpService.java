package dev.verbena.nfs.tcp;

import dev.verbena.Region;
import dev.verbena.common.Admission;
import dev.verbena.common.Closer;
import dev.verbena.common.TcpListener;
import dev.verbena.common.TcpLoop;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Serves RPC on TCP ports. One thread reads all connections in turn, and does no file I/O. */
public final class TcpService implements AutoCloseable {
    private final RpcServer server;
    private final Closer closer = new Closer();
    private final TcpLoop loop;

    /** Those that wait for a buffer to read a call into, in turn. It belongs to the loop's thread. */
    private final SequencedSet<TcpPeer> hungry = new LinkedHashSet<>();

    private volatile boolean anyHungry;

    public TcpService(RpcServer server, Consumer<IOException> onFailure) throws IOException {
        this.server = server;
        loop = closer.add(new TcpLoop("verbena-nfs-tcp", onFailure));
        server.whenCallBufferIsFree(() -> {
            if (anyHungry) {
                loop.execute(this::feedHungry);
            }
        });
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress listen(InetSocketAddress local) throws IOException {
        return closer.add(new TcpListener(local, this::onAccepted)).address();
    }

    private void onAccepted(SocketChannel socket) throws IOException {
        Admission admission = Admission.of(socket, server.allowed);
        TcpPeer peer = new TcpPeer(this, server, loop, socket);
        if (server.admit(peer, admission) == null) {
            peer.resume();
        } else {
            peer.drop();
        }
    }

    /** Returns null if there is none, and then calls {@link TcpPeer#onCallBuffer} once there is. */
    @Nullable
    Region takeCallBuffer(TcpPeer peer) {
        // Set first, so that a buffer which comes back just after the poll is not missed.
        anyHungry = true;
        Region buffer = hungry.isEmpty() ? server.callBuffers.poll() : null;
        if (buffer == null) {
            hungry.add(peer);
        }
        anyHungry = !hungry.isEmpty();
        return buffer;
    }

    /** Resumes one peer for each free buffer. Resuming them all would cost the square of their number. */
    private void feedHungry() {
        for (Region buffer; !hungry.isEmpty() && (buffer = server.callBuffers.poll()) != null; ) {
            hungry.removeFirst().onCallBuffer(buffer);
        }
        anyHungry = !hungry.isEmpty();
    }

    void forget(TcpPeer peer) {
        hungry.remove(peer);
    }

    @Override
    public void close() {
        closer.close();
    }
}
