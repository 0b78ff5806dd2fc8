package dev.verbena.cli;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Carries one TCP connection to a server, and does something to it once a number of bytes have passed one way. */
public final class Relay implements AutoCloseable {
    public enum Fault {
        NONE,
        FLIP_A_BIT,
        FREEZE,
        RESET
    }

    private final ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    private final Socket server = new Socket();
    private final CountDownLatch reached = new CountDownLatch(1);
    private final Fault fault;
    private final long faultAt;
    private volatile Socket client = new Socket();

    public Relay(InetSocketAddress target, Fault fault, long faultAt) throws IOException {
        this.fault = fault;
        this.faultAt = faultAt;
        if (fault == Fault.FREEZE) {
            // Left to grow, these could swallow a whole window of requests.
            listener.setReceiveBufferSize(65536);
            server.setReceiveBufferSize(65536);
        }
        Thread.ofPlatform().daemon().start(() -> {
            try {
                client = listener.accept();
                server.connect(target);
                Thread.ofPlatform().daemon().start(() -> carry(server, client));
                carry(client, server);
            } catch (IOException closed) {
                reached.countDown();
            }
        });
    }

    public String address() {
        return Addresses.format((InetSocketAddress) listener.getLocalSocketAddress());
    }

    public void awaitTraffic() throws InterruptedException {
        if (!reached.await(60, TimeUnit.SECONDS)) {
            throw new AssertionError("fewer than " + faultAt + " bytes passed");
        }
    }

    private void carry(Socket from, Socket to) {
        byte[] buffer = new byte[65536];
        try {
            to.setTcpNoDelay(true);
            long passed = 0;
            for (int count; (count = from.getInputStream().read(buffer)) >= 0; passed += count) {
                if (passed <= faultAt && faultAt < passed + count && reached.getCount() > 0) {
                    reached.countDown();
                    if (fault == Fault.FLIP_A_BIT) {
                        buffer[(int) (faultAt - passed)] ^= 1;
                    } else if (fault == Fault.RESET) {
                        client.setSoLinger(true, 0);
                        server.setSoLinger(true, 0);
                        close();
                    }
                }
                if (fault == Fault.FREEZE && reached.getCount() == 0) {
                    to.getOutputStream().write(buffer, 0, Math.clamp(faultAt - passed, 0, count));
                    return;
                }
                to.getOutputStream().write(buffer, 0, count);
            }
            if (fault != Fault.FREEZE) {
                to.shutdownOutput();
            }
        } catch (IOException broken) {
            if (fault != Fault.FREEZE) {
                reset(to);
            }
        }
    }

    private static void reset(Socket socket) {
        try (socket) {
            socket.setSoLinger(true, 0);
        } catch (IOException closed) {
            // The test looks at what the two ends make of this.
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        client.close();
        server.close();
    }
}
