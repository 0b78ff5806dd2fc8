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

/** Serves RPC on TCP ports. One thread reads from all connections, and does no file I/O. */
public final class TcpRpcListener implements AutoCloseable {
    private final RpcServer server;
    private final Closer closer = new Closer();
    private final TcpLoop loop;

    /** Connections that wait for a buffer to read a call into, oldest first. Only the loop's thread uses it. */
    private final SequencedSet<TcpServerTransport> bufferWaiters = new LinkedHashSet<>();

    private volatile boolean hasBufferWaiters;

    public TcpRpcListener(RpcServer server, Consumer<IOException> onFailure) throws IOException {
        this.server = server;
        loop = closer.add(new TcpLoop("verbena-nfs-tcp", onFailure));
        server.whenCallBufferIsFree(() -> {
            if (hasBufferWaiters) {
                loop.execute(this::serveBufferWaiters);
            }
        });
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress listen(InetSocketAddress local) throws IOException {
        return closer.add(new TcpListener(local, this::onAccepted)).address();
    }

    private void onAccepted(SocketChannel socket) throws IOException {
        Admission admission = Admission.of(socket, server.allowed);
        TcpServerTransport connection = new TcpServerTransport(this, server, loop, socket);
        if (server.admit(connection, admission) == null) {
            connection.resume();
        } else {
            connection.drop();
        }
    }

    /** Returns null if there is none, and then calls {@link TcpServerTransport#onCallBuffer} once there is. */
    @Nullable
    Region takeCallBuffer(TcpServerTransport connection) {
        // Set first, so that a buffer which comes back just after the poll is not missed.
        hasBufferWaiters = true;
        Region buffer = bufferWaiters.isEmpty() ? server.callBuffers.poll() : null;
        if (buffer == null) {
            bufferWaiters.add(connection);
        }
        hasBufferWaiters = !bufferWaiters.isEmpty();
        return buffer;
    }

    /** Resumes one peer for each free buffer. Resuming them all would cost the square of their number. */
    private void serveBufferWaiters() {
        for (Region buffer; !bufferWaiters.isEmpty() && (buffer = server.callBuffers.poll()) != null; ) {
            bufferWaiters.removeFirst().onCallBuffer(buffer);
        }
        hasBufferWaiters = !bufferWaiters.isEmpty();
    }

    void forget(TcpServerTransport connection) {
        bufferWaiters.remove(connection);
    }

    @Override
    public void close() {
        closer.close();
    }
}
