package dev.verbena.cli.iser;

import dev.verbena.Device;
import dev.verbena.cli.log.LogOptions;
import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.status.StatusOptions;
import dev.verbena.cli.support.AllowedHosts;
import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.HangupHandler;
import dev.verbena.cli.support.ServeOptions;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.common.Closer;
import dev.verbena.iser.Disk;
import dev.verbena.iser.IserServer;
import dev.verbena.iser.IserServerOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena iser serve}. */
@Command(
        name = "serve",
        description = {
            "Serve each file as a LUN, from 0, over iSER and plain iSCSI on port 3260, until stopped. It needs no root.",
            "",
            "  verbena iser serve disk.img --iqn iqn.2026-01.org.example:disk",
            ""
        })
final class IserServeCommand extends Subcommand {
    @Parameters(
            paramLabel = "FILE",
            arity = "1..256",
            description = "A file or a block device. 'truncate -s 1G disk.img' makes one.")
    private List<Path> files;

    @Option(names = "--iqn", paramLabel = "NAME", required = true, description = "The target's name.")
    private String name;

    @Option(
            names = "--block-size",
            paramLabel = "N",
            converter = ByteSizes.class,
            description = "512 or 4096 (default: 512).")
    private long blockSize = 512;

    @Option(
            names = "--state",
            paramLabel = "DIR",
            description =
                    "Where to record which serial number is which disk's (default: under ~/.local/state/verbena).")
    private @Nullable Path state;

    @Mixin
    private ServeOptions serveOptions;

    @Mixin
    private LogOptions logOptions;

    @Mixin
    private StatusOptions status;

    @Mixin
    private ChapSecretOptions chap;

    @Override
    protected void run() throws IOException {
        if (blockSize != 512 && blockSize != 4096) {
            throw verbena.usageError("--block-size is 512 or 4096");
        }
        if (state != null && state.toString().isEmpty()) {
            throw verbena.usageError("DIR is empty; write . for this directory");
        }
        isStarting = true;
        try (ServerLog log = logOptions.start(verbena)) {
            openAndServe(log);
        }
    }

    private void openAndServe(ServerLog log) throws IOException {
        IserServerOptions options = AllowedHosts.addTo(
                IserServerOptions.defaults(), IserServerOptions::allowing, serveOptions.allowed, verbena);
        options = options.withLocalAddress(serveOptions.address(verbena, IserServer.PORT));
        options = chap.apply(options, options::withChap, options::withChap);
        options = state == null ? options : options.withStateDirectory(state);
        try (var _ = HangupHandler.ignoring();
                Closer opened = new Closer()) {
            List<Disk> disks = new ArrayList<>();
            int block = (int) blockSize;
            for (Path file : files) {
                disks.add(opened.add(
                        serveOptions.readOnly ? Disk.ofFileReadOnly(file, block) : Disk.ofFile(file, block)));
            }
            serve(disks, options, log);
        }
    }

    private void serve(List<Disk> disks, IserServerOptions options, ServerLog log) throws IOException {
        try (Device device = verbena.openDevice();
                IserServer server = start(device, disks, options);
                var _ = serveOptions.metrics.start(
                        verbena, "iser", server::counters, server::observeLatencies, device, log::advise);
                var _ = status.start("iser", server.localAddress(), report -> report.add(server.sessions()))) {
            isStarting = false;
            InetSocketAddress address = server.localAddress();
            String portal = ServeOptions.hostOf(address) + ':' + address.getPort();
            String login = "iscsiadm -m discovery -t sendtargets -I iser -p "
                    + (portal.startsWith("[") ? "'" + portal + "'" : portal) + " --login";
            serveOptions.announce(verbena.output, address, "", List.of(login), log::advise);
            ServeOptions.await(device, server::await);
        }
    }

    private IserServer start(Device device, List<Disk> disks, IserServerOptions options) throws IOException {
        try {
            return IserServer.start(device, name, disks, options);
        } catch (IllegalArgumentException e) {
            throw verbena.usageError("--iqn: " + e.getMessage());
        }
    }
}
