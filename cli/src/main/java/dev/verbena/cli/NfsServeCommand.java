package dev.verbena.cli;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.Device;
import dev.verbena.nfs.NfsServer;
import dev.verbena.nfs.NfsServerOptions;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

/** {@code verbena nfs serve}. */
@Command(
        name = "serve",
        description = {
            "Export a directory as /, over RDMA and TCP, until stopped. It needs no root and no rpcbind, and prints the command that mounts it.",
            "",
            "  verbena nfs serve /srv/data --listen 192.0.2.1 --allow 192.0.2.0/24",
            ""
        })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class NfsServeCommand implements Callable<Integer> {
    @ParentCommand
    private NfsCommand nfs;

    @Parameters(paramLabel = "DIR", description = "The directory to export.")
    private Path directory;

    @Mixin
    private Serving serving;

    @Option(names = "--no-root-squash", description = "Let a client's root be root, and not user 65534.")
    private boolean noRootSquash;

    @Option(
            names = "--tcp-port",
            paramLabel = "N",
            converter = Address.Port.class,
            description = "The port of NFS over TCP (default: " + NfsServer.TCP_PORT
                    + "). That of RDMA is in --listen (default: " + NfsServer.RDMA_PORT + ").")
    private @Nullable Integer tcpPort;

    @Option(
            names = "--mount-port",
            paramLabel = "N",
            converter = Address.Port.class,
            description = "The port of MOUNT (default: " + NfsServer.MOUNT_PORT + ").")
    private @Nullable Integer mountPort;

    @Override
    public Integer call() throws IOException {
        VerbenaCommand verbena = nfs.verbena;
        if (directory.toString().isEmpty()) {
            throw verbena.usageError("DIR is empty; write . for this directory");
        }
        NfsServerOptions options = options(verbena);
        try (Volume volume = Volume.ofDirectory(directory);
                Device device = verbena.openDevice();
                NfsServer server = NfsServer.start(device, volume, options)) {
            String otherPorts = " (TCP " + server.tcpAddress().getPort() + ", MOUNT "
                    + server.mountAddress().getPort() + ")";
            serving.run(
                    verbena,
                    device,
                    new Serving.Running(
                            "nfs",
                            server.rdmaAddress(),
                            otherPorts,
                            mountCommands(server),
                            server::counters,
                            server::await));
        }
        return ExitCode.OK;
    }

    private NfsServerOptions options(VerbenaCommand verbena) throws IOException {
        NfsServerOptions options = serving.allow(verbena, NfsServerOptions.defaults(), NfsServerOptions::allowing);
        InetSocketAddress local = serving.address(verbena, NfsServer.RDMA_PORT);
        boolean pick = local.getPort() == 0;
        options = options.withAddress(local.getAddress())
                .withPorts(
                        local.getPort(),
                        requireNonNullElse(tcpPort, pick ? 0 : NfsServer.TCP_PORT),
                        requireNonNullElse(mountPort, pick ? 0 : NfsServer.MOUNT_PORT));
        options = serving.readOnly ? options.readOnly() : options;
        return noRootSquash ? options.withoutRootSquash() : options;
    }

    private static List<String> mountCommands(NfsServer server) {
        InetSocketAddress rdma = server.rdmaAddress();
        String family = rdma.getAddress() instanceof Inet6Address ? "6" : "";
        String host = Serving.hostOf(rdma);
        String where = (host.startsWith("[") ? "'" + host + ":/'" : host + ":/") + " /mnt";
        return List.of("mount -t nfs -o vers=3,proto=rdma" + family + ",port=" + rdma.getPort() + ",mountproto=tcp"
                + family + ",mountport=" + server.mountAddress().getPort() + ",nolock,noacl " + where);
    }
}
