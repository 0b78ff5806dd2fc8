package dev.verbena.benchmarks;

import dev.verbena.Addresses;
import java.net.Inet4Address;
import java.net.InetSocketAddress;

/** Where the probes meet. */
final class Loopback {
    private Loopback() {}

    static InetSocketAddress at(int port) {
        return new InetSocketAddress(Inet4Address.ofLiteral("127.0.0.1"), port);
    }

    /** Writes the line that {@link Child#awaitPort} waits for. */
    static void announce(InetSocketAddress local) {
        System.err.println("listening on " + Addresses.format(local));
    }
}
