package dev.verbena.sdp.shm;

import dev.verbena.common.Closer;
import dev.verbena.common.LocalAddresses;
import dev.verbena.sdp.stream.HandshakeThreads;
import dev.verbena.sdp.stream.ServingThread;
import dev.verbena.sdp.stream.SocketStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** The TCP port on which a server hands out shared memory to clients on its host. Thread-safe. */
public final class RingListener {
    private static final Executor THREADS = HandshakeThreads.named("verbena-sdp-accept");

    /** Clients beyond these go by TCP. */
    private static final int MAX_HANDSHAKES = 1024;

    private final RingStack stack;
    private final ServerSocketChannel listener;
    private final BooleanSupplier hasRoom;
    private final Consumer<SocketStream> onConnected;
    private final Semaphore handshakes = new Semaphore(MAX_HANDSHAKES);
    private final ServingThread thread;

    RingListener(
            RingStack stack,
            SelectorProvider jdk,
            InetAddress address,
            int backlog,
            BooleanSupplier hasRoom,
            Consumer<SocketStream> onConnected)
            throws IOException {
        this.stack = stack;
        this.hasRoom = hasRoom;
        this.onConnected = onConnected;
        listener = jdk.openServerSocketChannel();
        try {
            listener.bind(new InetSocketAddress(address, 0), Math.max(backlog, MAX_HANDSHAKES));
        } catch (IOException e) {
            listener.close();
            throw e;
        }
        thread = new ServingThread("verbena-sdp-shm-" + port(), listener, this::accept);
        thread.start();
    }

    public int port() {
        return listener.socket().getLocalPort();
    }

    private void accept() throws IOException {
        SocketChannel socket = listener.accept();
        if (hasRoom.getAsBoolean() && handshakes.tryAcquire()) {
            THREADS.execute(() -> admit(socket));
        } else {
            socket.close();
        }
    }

    private void admit(SocketChannel socket) {
        try {
            if (!LocalAddresses.contains(
                    socket.socket().getInetAddress(), socket.socket().getLocalAddress())) {
                throw new IOException("the peer is on another host");
            }
            DoorbellThread.prepare(socket.provider());
            RingStream stream = stack.open(socket, RingHandshake.offer(socket), false);
            // As on TCP, the connection is in the queue by the time that the client's connect returns.
            onConnected.accept(stream);
            stream.ringPeer();
        } catch (IOException | RuntimeException | LinkageError declined) {
            Closer.closeOrWarn(socket);
        } finally {
            handshakes.release();
        }
    }

    public void close() {
        thread.close();
    }
}
