package dev.verbena.testkit.relay;

import dev.verbena.testkit.suite.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Copies one TCP connection to a server and back, with a valve in each direction. */
public final class TcpRelay implements Relay, Closeable {
    /** Small and fixed, so that a closed valve soon stops the sender. */
    private static final int BUFFER = 64 * 1024;

    private final ServerSocket entrance = new ServerSocket();
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();
    private final Valve toServer = new Valve();
    private final Valve toClient = new Valve();

    public TcpRelay(InetSocketAddress server) throws IOException {
        entrance.setReceiveBufferSize(BUFFER);
        entrance.bind(new InetSocketAddress(server.getAddress(), 0));
        Thread.ofPlatform().daemon().start(() -> join(server));
    }

    private void join(InetSocketAddress address) {
        try {
            Socket client = entrance.accept();
            Socket server = new Socket();
            sockets.addAll(List.of(client, server));
            client.setTcpNoDelay(true);
            server.setTcpNoDelay(true);
            server.setReceiveBufferSize(BUFFER);
            server.connect(address);
            Thread.ofPlatform().daemon().start(() -> pump(server, toClient, client));
            pump(client, toServer, server);
        } catch (IOException e) {
            sockets.forEach(TcpRelay::reset);
        }
    }

    /** Passes an end on as an end, and a reset as a reset. */
    private static void pump(Socket from, Valve valve, Socket to) {
        byte[] buffer = new byte[BUFFER];
        try {
            InputStream in = from.getInputStream();
            OutputStream out = to.getOutputStream();
            for (int length; (length = in.read(buffer)) >= 0; ) {
                valve.pass(buffer, length, out);
            }
            to.shutdownOutput();
        } catch (IOException | InterruptedException e) {
            reset(to);
            reset(from);
        }
    }

    private static void reset(Socket socket) {
        try (socket) {
            socket.setSoLinger(true, 0);
        } catch (IOException ignored) {
            // It is closed already.
        }
    }

    @Override
    public InetSocketAddress address() {
        return (InetSocketAddress) entrance.getLocalSocketAddress();
    }

    @Override
    public void holdAfter(Direction direction, long bytes) {
        (direction == Direction.TO_SERVER ? toServer : toClient).allow(bytes);
    }

    @Override
    public boolean isHolding() {
        return toServer.holding || toClient.holding;
    }

    @Override
    public void release() {
        toServer.allow(Long.MAX_VALUE);
        toClient.allow(Long.MAX_VALUE);
    }

    @Override
    public void close() throws IOException {
        entrance.close();
        sockets.forEach(TcpRelay::reset);
        release();
    }

    private static final class Valve {
        volatile boolean holding;
        private long allowance = Long.MAX_VALUE;

        synchronized void allow(long bytes) {
            allowance = bytes;
            notifyAll();
        }

        void pass(byte[] bytes, int length, OutputStream out) throws IOException, InterruptedException {
            for (int done = 0, step; done < length; done += step) {
                step = take(length - done);
                try {
                    out.write(bytes, done, step);
                } finally {
                    holding = false;
                }
            }
        }

        private synchronized int take(int wanted) throws InterruptedException {
            while (allowance == 0) {
                holding = true;
                wait();
            }
            int step = (int) Math.min(wanted, allowance);
            allowance -= step;
            return step;
        }
    }
}
