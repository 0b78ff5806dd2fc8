package dev.verbena.interop;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.TreeSet;

/** Plays one role for one connection. A failure is printed as {@code REASON: message}, with the exit status 1. */
final class Main {
    private static final Map<String, Role> ROLES = Map.ofEntries(
            Map.entry("rdma-client", StockPeers::rdmaClient),
            Map.entry("rdma-server", StockPeers::rdmaServer),
            Map.entry("ucmatose-client", StockPeers::ucmatoseClient),
            Map.entry("ucmatose-server", StockPeers::ucmatoseServer),
            Map.entry("device-cycle", Lifecycles::cycle),
            Map.entry("device-removal", Lifecycles::remove),
            Map.entry("obstacles", Obstacles::meet),
            Map.entry("datagram-tour", Datagrams::tour),
            Map.entry("nfs-tour", NfsTour::tour),
            Map.entry("ipoib-links", FiveLinks::serve),
            Map.entry("reject", Mistakes::reject),
            Map.entry("read-with-wrong-key", Mistakes::readWithWrongKey),
            Map.entry("write-with-wrong-key", Mistakes::writeWithWrongKey),
            Map.entry("advertise-wrong-key", Mistakes::advertiseWrongKey),
            Map.entry("send-unasked", Mistakes::sendUnasked),
            Map.entry("post-no-receive", Mistakes::postNoReceive),
            Map.entry("udaddy-client", Udaddy::client),
            Map.entry("udaddy-server", Udaddy::server),
            Map.entry("pingpong-client", PingPong::client),
            Map.entry("pingpong-server", PingPong::server));

    private Main() {}

    static void main(String[] args) throws IOException {
        Role role = args.length == 3 ? ROLES.get(args[0]) : null;
        if (role == null) {
            System.err.println("usage: ROLE HOST PORT, where ROLE is one of " + new TreeSet<>(ROLES.keySet()));
            System.exit(2);
            return;
        }
        try (Device device = Verbena.open()) {
            role.play(device, new InetSocketAddress(args[1], Integer.parseInt(args[2])));
        } catch (RdmaException e) {
            System.err.println(e.reason() + ": " + e.getMessage());
            System.exit(1);
        }
    }

    private interface Role {
        void play(Device device, InetSocketAddress address) throws IOException;
    }
}
