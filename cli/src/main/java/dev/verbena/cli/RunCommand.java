package dev.verbena.cli;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Limit;
import dev.verbena.cli.support.Subcommand;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/**
 * {@code verbena run}. A JVM cannot replace itself by a program, so {@code scripts/run.sh} does that. This checks the options for it, and prints what they
 * come to: a JVM option or a variable of the environment on each line.
 */
@Command(
        name = "run",
        customSynopsis = "verbena run [OPTIONS] -- PROGRAM [ARG...]",
        description = {
            "Run a program and its children on Verbena's libibverbs, with a software RoCE device for each process. The exit status is the program's.",
            "",
            "  verbena run -- ib_write_bw &",
            "  verbena run -- ib_write_bw 127.0.0.1",
            ""
        })
final class RunCommand extends Subcommand {
    private static final String PROVIDER = "roce";
    private static final int LOOPBACK_INTERFACE = 1;

    @Parameters(arity = "1..*", paramLabel = "PROGRAM", description = "The program, and its arguments.")
    private List<String> program = new ArrayList<>();

    @Override
    protected void run() throws IOException {
        if (!Boolean.getBoolean("verbena.cli.launcher")) {
            throw new IOException("only the script 'verbena' can start " + program.getFirst());
        }
        if (verbena.provider != null && !verbena.provider.equals(PROVIDER)) {
            throw verbena.usageError("run has only the provider roce");
        }
        if (verbena.json || verbena.guard) {
            throw verbena.usageError("run takes neither --json nor --guard");
        }
        List<String> lines = new ArrayList<>();
        if (verbena.pcap != null) {
            lines.add("-Dverbena.run.pcap=" + checkCapture(verbena.pcap));
            // Each process writes a file of its own.
            verbena.pcap = null;
        }
        if (verbena.faults != null) {
            lines.add("-Dverbena.faults=" + verbena.faults.replace('\n', ' '));
        }
        DeviceOptions options = DeviceOptions.of(PROVIDER);
        try (Device device = verbena.open(verbena.device == null ? options : options.withDevice(verbena.device))) {
            describe(device, lines);
        }
        lines.forEach(spec.commandLine().getOut()::println);
    }

    /** The program may change its folder before it opens the device. */
    private Path checkCapture(Path file) throws IOException {
        Path absolute = file.toAbsolutePath();
        Path folder = absolute.getParent();
        if (folder == null || Files.isDirectory(absolute) || absolute.toString().contains("\n")) {
            throw verbena.usageError("--pcap takes the name of a file");
        }
        if (!Files.isWritable(folder)) {
            throw new IOException("cannot write captures to " + folder);
        }
        return absolute;
    }

    private void describe(Device device, List<String> lines) throws IOException {
        InetAddress address = verbena.boundAddress();
        if (address != null && address.isAnyLocalAddress()) {
            throw verbena.usageError("--bind takes one address of this machine, since that becomes the GID");
        }
        address = device.localAddress().orElse(address);
        NetworkInterface link = address == null ? null : NetworkInterface.getByInetAddress(address);
        if (address != null) {
            lines.add("VERBENA_RUN_ADDRESS=" + address.getHostAddress().replaceFirst("%.*", ""));
        }
        lines.add("VERBENA_RUN_LINK=" + (link == null ? LOOPBACK_INTERFACE : link.getIndex()) + ' '
                + device.capabilities().limit(Limit.DATAGRAM_SIZE));
    }
}
