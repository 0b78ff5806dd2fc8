package dev.verbena.cli.nfs;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.Device;
import dev.verbena.cli.log.LogOptions;
import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.status.StatusOptions;
import dev.verbena.cli.support.AllowedHosts;
import dev.verbena.cli.support.HangupHandler;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.ServeOptions;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.nfs.NfsServer;
import dev.verbena.nfs.NfsServerOptions;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena nfs serve}. */
@Command(
        name = "serve",
        description = {
            "Export a directory as /, by NFSv4.1 and NFSv3, over RDMA and TCP, until stopped. It needs no root and no rpcbind, and prints the commands that mount it.",
            "",
            "  verbena nfs serve /srv/data --listen 192.0.2.1 --allow 192.0.2.0/24",
            ""
        })
final class NfsServeCommand extends Subcommand {
    @Parameters(paramLabel = "DIR", description = "The directory to export.")
    private Path directory;

    @Mixin
    private ServeOptions serveOptions;

    @Mixin
    private LogOptions logOptions;

    @Mixin
    private StatusOptions status;

    @Option(names = "--no-root-squash", description = "Let a client's root be root, and not user 65534.")
    private boolean noRootSquash;

    @Option(
            names = "--weak-handles",
            description = "Serve also a file system on which the handle of a removed file can reach a new one.")
    private boolean weakHandles;

    @Option(
            names = "--tcp-port",
            paramLabel = "N",
            converter = HostAndPort.Port.class,
            description = "The port of NFS over TCP (default: " + NfsServer.TCP_PORT
                    + "). That of RDMA is in --listen (default: " + NfsServer.RDMA_PORT + ").")
    private @Nullable Integer tcpPort;

    @Option(
            names = "--mount-port",
            paramLabel = "N",
            converter = HostAndPort.Port.class,
            description = "The port of MOUNT (default: " + NfsServer.MOUNT_PORT + ").")
    private @Nullable Integer mountPort;

    @Option(
            names = "--lease",
            paramLabel = "TIME",
            description =
                    "How long a silent NFSv4 client keeps its opens and locks (default: 240, with a lease of 90).")
    private @Nullable Duration lease;

    @Option(
            names = "--state",
            paramLabel = "DIR",
            description =
                    "Where to note the NFSv4 clients that may reclaim their locks after a restart (default: under ~/.local/state/verbena).")
    private @Nullable Path state;

    @Override
    protected void run() throws IOException {
        if (directory.toString().isEmpty() || (state != null && state.toString().isEmpty())) {
            throw verbena.usageError("DIR is empty; write . for this directory");
        }
        isStarting = true;
        try (ServerLog log = logOptions.start(verbena)) {
            serve(options(log), log);
        }
    }

    private void serve(NfsServerOptions options, ServerLog log) throws IOException {
        try (var _ = HangupHandler.ignoring();
                Volume volume =
                        weakHandles ? Volume.ofDirectoryWithWeakHandles(directory) : Volume.ofDirectory(directory);
                Device device = verbena.openDevice();
                NfsServer server = NfsServer.start(device, volume, options);
                var _ = serveOptions.metrics.start(
                        verbena, "nfs", server::counters, server::observeLatencies, device, log::advise);
                var _ = status.start("nfs", server.rdmaAddress(), report -> report.add(server.status()))) {
            isStarting = false;
            String otherPorts = " (TCP " + server.tcpAddress().getPort() + ", MOUNT "
                    + server.mountAddress().getPort() + ")";
            serveOptions.announce(verbena.output, server.rdmaAddress(), otherPorts, mountCommands(server), log::advise);
            ServeOptions.await(device, server::await);
        }
    }

    private NfsServerOptions options(ServerLog log) throws IOException {
        NfsServerOptions options = AllowedHosts.addTo(
                NfsServerOptions.defaults(), NfsServerOptions::allowing, serveOptions.allowed, verbena);
        InetSocketAddress local = serveOptions.address(verbena, NfsServer.RDMA_PORT);
        boolean pick = local.getPort() == 0;
        int tcp = requireNonNullElse(tcpPort, pick ? 0 : NfsServer.TCP_PORT);
        options = options.withLocalAddress(local).withTcpPort(tcp);
        options = mountPort == null ? options : options.withMountPort(mountPort);
        try {
            options = lease == null ? options : options.withLease(lease);
        } catch (IllegalArgumentException e) {
            throw verbena.usageError("--lease takes 1 to 3600 seconds, without a fraction");
        }
        // Clients cannot come back to ports that were picked.
        Path kept = state != null || (pick && tcp == 0)
                ? state
                : usualState(serveOptions.givenAddress(verbena, NfsServer.RDMA_PORT), tcp, log);
        options = kept == null ? options : options.withStateDirectory(kept);
        options = serveOptions.readOnly ? options.readOnly() : options;
        return noRootSquash ? options.withoutRootSquash() : options;
    }

    /** Returns a directory that the same command finds again, or null if there is no place for one. */
    private @Nullable Path usualState(InetSocketAddress local, int tcp, ServerLog log) throws IOException {
        if (!Files.isDirectory(directory)) {
            return null;
        }
        Path all = DefaultStateDirectory.root(System.getenv());
        String name = DefaultStateDirectory.nameOf(directory.toRealPath(), local, tcp);
        try {
            if (all.isAbsolute() && Files.isWritable(Files.createDirectories(all))) {
                return all.resolve(name);
            }
        } catch (IOException noHome) {
            // The server is of use all the same.
        }
        log.advise("NFSv4 locks will not survive a restart, because " + all
                + " cannot be written; name another place with --state");
        return null;
    }

    private static List<String> mountCommands(NfsServer server) {
        InetSocketAddress rdma = server.rdmaAddress();
        String family = rdma.getAddress() instanceof Inet6Address ? "6" : "";
        String host = ServeOptions.hostOf(rdma);
        String where = (host.startsWith("[") ? "'" + host + ":/'" : host + ":/") + " /mnt";
        String port = rdma.getPort() == NfsServer.RDMA_PORT ? "" : ",port=" + rdma.getPort();
        return List.of(
                "mount -t nfs -o " + (family.isEmpty() ? "rdma" : "proto=rdma6") + port + ' ' + where,
                "mount -t nfs -o vers=3,proto=rdma" + family + ",port=" + rdma.getPort() + ",mountproto=tcp" + family
                        + ",mountport=" + server.mountAddress().getPort() + ",nolock " + where);
    }
}
