package dev.verbena.sdp.mapper;

import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;

/** The steps of a client's {@link Confirmation}, for tests that take them one at a time. */
public final class Probes {
    private Probes() {}

    public static void bind(Socket probe, InetAddress host) throws IOException {
        Confirmation.bindProbe(probe, host);
    }

    /** Connects {@code asker} to a server's mapper, and returns whether that now expects the probe. */
    public static boolean announce(Socket asker, InetSocketAddress server, Socket probe) throws IOException {
        asker.connect(PortMapping.mappersOf(server).getFirst());
        PortMapping.read(asker.getInputStream());
        byte[] host = probe.getLocalAddress().getAddress();
        DataOutputStream out = new DataOutputStream(asker.getOutputStream());
        out.write(host.length);
        out.write(host);
        out.writeShort(probe.getLocalPort());
        return asker.getInputStream().read() >= 0;
    }
}
