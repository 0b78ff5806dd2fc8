package dev.verbena.benchmarks;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;

/** Where the probes meet. */
final class Loopback {
    private Loopback() {}

    static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    static InetSocketAddress at(int port) {
        return new InetSocketAddress(Inet4Address.ofLiteral("127.0.0.1"), port);
    }

    /** Writes the line that {@link Child#awaitPort} waits for. */
    static void announce(InetSocketAddress local) {
        System.err.println("listening on " + Addresses.format(local));
    }
}
