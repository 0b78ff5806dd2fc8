package dev.verbena.cli;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.Socket;

public final class Loopback {
    private Loopback() {}

    /** Holds a port that refuses connections, and that no other program can take. */
    static Socket reservePort() throws IOException {
        Socket socket = new Socket();
        socket.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        return socket;
    }

    /** Skips a test on a machine that lacks the address, as many containers lack ::1. */
    public static void assumePresent(String host) throws IOException {
        assumeTrue(NetworkInterface.getByInetAddress(InetAddress.ofLiteral(host)) != null, "no " + host);
    }
}
