package dev.verbena.cli.run;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Limit;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.run.RunFaults;
import dev.verbena.run.guard.Check;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * {@code verbena run}. A JVM cannot replace itself by a program, so {@code scripts/run.sh} does that. This checks the options for it, and prints what they
 * come to: a JVM option or a variable of the environment on each line.
 */
@Command(
        name = "run",
        customSynopsis = "verbena run [OPTIONS] -- PROGRAM [ARG...]",
        description = {
            "Run a program and its children on Verbena's libibverbs and librdmacm, with a software device for each process. The default provider is roce. The exit status is the program's.",
            "",
            "  verbena run -- ib_write_bw &",
            "  verbena run -- ib_write_bw 127.0.0.1",
            ""
        })
public final class RunCommand extends Subcommand {
    private static final int LOOPBACK_INTERFACE = 1;
    private static final int LARGEST_MTU = 4096;

    @Parameters(arity = "1..*", paramLabel = "PROGRAM", description = "The program, and its arguments.")
    private List<String> program = new ArrayList<>();

    @Option(
            names = "--guard-exit",
            paramLabel = "STATUS",
            description = "Turn the guard on, and end a process with this status at its first report.")
    private @Nullable Integer guardExit;

    @Option(
            names = "--guard-skip",
            paramLabel = "CHECKS",
            description = "Turn the guard on without some checks, as in leak,registered.")
    private @Nullable String guardSkip;

    @Option(
            names = "--limits",
            paramLabel = "SPEC",
            description =
                    "Lower the device's limits to those of mlx5, bnxt_re, irdma or cxgb4, or one by one, as in mlx5,memlock=8M.")
    private String limits = "";

    private final List<String> lines = new ArrayList<>();

    @Override
    protected void run() throws IOException {
        if (!Boolean.getBoolean("verbena.cli.launcher")) {
            throw new IOException("only the script 'verbena' can start " + program.getFirst());
        }
        String provider = verbena.provider == null ? "roce" : verbena.provider.toLowerCase(Locale.ROOT);
        if (!List.of("roce", "iwarp").contains(provider)) {
            throw verbena.usageError("run has the providers roce and iwarp");
        }
        if (verbena.json) {
            throw verbena.usageError("run prints nothing of its own, so it takes no --json");
        }
        if (provider.equals("iwarp")) {
            lines.addAll(List.of("-Dverbena.run.provider=iwarp", "VERBENA_RUN_IWARP=1"));
        }
        if (verbena.pcap != null) {
            lines.add("-Dverbena.run.pcap=" + checkCapture(verbena.pcap));
            // Each process writes a file of its own.
            verbena.pcap = null;
        }
        passGuard();
        passFaults();
        DeviceOptions options = withLimits(DeviceOptions.of(provider));
        try (Device device = verbena.open(verbena.device == null ? options : options.withDevice(verbena.device))) {
            describe(device);
        }
        lines.forEach(spec.commandLine().getOut()::println);
    }

    private <T> T read(String option, Supplier<T> parser) {
        try {
            return parser.get();
        } catch (IllegalArgumentException e) {
            throw verbena.usageError(option + ": " + e.getMessage());
        }
    }

    private void passGuard() {
        if (verbena.guard || guardExit != null || guardSkip != null) {
            lines.addAll(List.of("-Dverbena.run.guard=true", "VERBENA_RUN_GUARD=1"));
        }
        if (guardExit != null) {
            if (guardExit < 1 || guardExit > 255) {
                throw verbena.usageError("--guard-exit takes a status from 1 to 255");
            }
            lines.add("-Dverbena.run.guard.exit=" + guardExit);
        }
        String names = guardSkip;
        if (names != null) {
            lines.add(read("--guard-skip", () -> Check.parse(names)).stream()
                    .map(Check::toString)
                    .collect(Collectors.joining(",", "-Dverbena.run.guard.skip=", "")));
        }
    }

    private void passFaults() {
        String given = verbena.faults == null ? System.getProperty("verbena.faults", "") : verbena.faults;
        RunFaults faults = read("--faults", () -> new RunFaults(given));
        String seed = faults.needSeed() ? "seed=" + ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE) : "";
        if (faults.needSeed()) {
            verbena.output.error("faults are on; add " + seed + " to get the same ones again");
        }
        if (faults.concernQueries()) {
            lines.add("VERBENA_RUN_QUERIES=1");
        }
        lines.add("-Dverbena.run.faults=" + given.replace('\n', ' ') + ',' + seed);
        // The device of this check needs none.
        verbena.faults = "";
    }

    private DeviceOptions withLimits(DeviceOptions options) {
        Map<String, Long> lowered = read("--limits", () -> AdapterLimits.parse(limits));
        StringBuilder forC = new StringBuilder("VERBENA_RUN_LIMITS=");
        lowered.forEach((name, value) -> {
            forC.append(',').append(name).append('=').append(value);
            lines.add((name.equals("mtu") ? "-Dverbena.roce." : "-Dverbena.run.limit.") + name + '=' + value);
        });
        lines.add(forC.toString());
        return lowered.containsKey("mtu")
                ? options.withSetting("roce.mtu", String.valueOf(lowered.get("mtu")))
                : options;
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

    private void describe(Device device) throws IOException {
        InetAddress address = verbena.boundAddress();
        if (address != null && address.isAnyLocalAddress()) {
            throw verbena.usageError("--bind takes one address of this machine, since that becomes the GID");
        }
        address = device.localAddress().orElse(address);
        NetworkInterface link = address == null ? null : NetworkInterface.getByInetAddress(address);
        if (address != null) {
            lines.add("-Dverbena.run.bound=true");
            lines.add("VERBENA_RUN_ADDRESS=" + address.getHostAddress().replaceFirst("%.*", ""));
        }
        long mtu = device.capabilities().limit(Limit.DATAGRAM_SIZE);
        lines.add("VERBENA_RUN_LINK=" + (link == null ? LOOPBACK_INTERFACE : link.getIndex()) + ' '
                + (mtu == 0 ? LARGEST_MTU : mtu));
    }
}
