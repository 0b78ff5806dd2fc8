package dev.verbena.cli.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.StateHome;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;
import java.util.UUID;

/** Where {@code nfs serve} keeps its state by default. Every later release must look in the same place. */
final class DefaultStateDirectory {
    private DefaultStateDirectory() {}

    static Path root(Map<String, String> environment) {
        return StateHome.of(environment).resolve("nfs");
    }

    static String nameOf(Path export, InetSocketAddress rdma, int tcpPort) {
        String server = export.toUri().getRawPath().replaceFirst("/$", "")
                + ' '
                + rdma.getAddress().getHostAddress()
                + ' '
                + rdma.getPort()
                + ' '
                + tcpPort;
        return UUID.nameUUIDFromBytes(server.getBytes(UTF_8)).toString();
    }
}
