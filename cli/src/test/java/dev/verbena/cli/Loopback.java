package dev.verbena.cli;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;

final class Loopback {
    private Loopback() {}

    /** Skips a test on a machine that lacks the address, as many containers lack ::1. */
    static void assumePresent(String host) throws IOException {
        assumeTrue(NetworkInterface.getByInetAddress(InetAddress.ofLiteral(host)) != null, "no " + host);
    }
}
