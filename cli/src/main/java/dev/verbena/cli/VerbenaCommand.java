package dev.verbena.cli;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.ProviderInfo;
import dev.verbena.Verbena;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.Spec;

/** The options that every command takes, before or after its name. */
@Command(
        name = "verbena",
        description = "RDMA from Java, with or without RDMA hardware.",
        subcommands = {
            DevicesCommand.class,
            PingCommand.class,
            PerfCommand.class,
            ReportCommand.class,
            NfsCommand.class,
            IserCommand.class,
            SdpCommand.class,
            IpoibCommand.class,
            CompletionCommand.class,
            HelpCommand.class
        },
        synopsisSubcommandLabel = "COMMAND",
        versionProvider = VerbenaCommand.Version.class,
        mixinStandardHelpOptions = true,
        sortOptions = false,
        scope = ScopeType.INHERIT,
        footer = {
            "",
            "An address is a name, IPv4 or IPv6, with an optional port: [::1]:7174.",
            "A size is 4096, 4k, 4K or 4KiB; likewise M and G.",
            "Exit status: 0 done, 1 failed, 2 wrong usage."
        })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class VerbenaCommand implements Runnable {
    /** How a device's refusal of the setting {@code faults} starts. */
    private static final String BAD_FAULT = "bad fault ";

    private static final List<String> PROVIDERS = List.of("iwarp", "roce", "native");

    final Output output;

    @Option(
            names = "--provider",
            paramLabel = "NAME",
            order = 100,
            scope = ScopeType.INHERIT,
            completionCandidates = VerbenaCommand.ProviderNames.class,
            description = "iwarp, roce or native (default: iwarp, but native for report).")
    @Nullable
    String provider;

    @Option(
            names = "--device",
            paramLabel = "NAME",
            order = 101,
            scope = ScopeType.INHERIT,
            description = "A device that 'verbena devices' lists (default: the provider's first that is active).")
    @Nullable
    String device;

    @Option(
            names = "--bind",
            paramLabel = "ADDR",
            order = 102,
            scope = ScopeType.INHERIT,
            description = "Use only this address of this machine.")
    @Nullable
    Address bind;

    @Option(
            names = "--guard",
            order = 103,
            scope = ScopeType.INHERIT,
            description = "Check how the device is used, and report mistakes.")
    boolean guard;

    @Option(
            names = "--pcap",
            paramLabel = "FILE",
            order = 104,
            scope = ScopeType.INHERIT,
            description = "Write the traffic to a file for Wireshark, data and keys included.")
    @Nullable
    Path pcap;

    @Option(
            names = "--faults",
            paramLabel = "SPEC",
            order = 105,
            scope = ScopeType.INHERIT,
            description = "Disturb the links, as in delay=1ms,loss=1%%,seed=7.")
    @Nullable
    String faults;

    @Option(
            names = "--json",
            order = 106,
            scope = ScopeType.INHERIT,
            description = "Print results as JSON, one object a line.")
    boolean json;

    @Spec
    private CommandSpec spec;

    VerbenaCommand(Output output) {
        this.output = output;
    }

    @Override
    public void run() {
        throw usageError("name a command: devices, ping, perf, report, nfs, iser, sdp or ipoib");
    }

    /** Returns an error that points to the help of the command that was named. */
    ParameterException usageError(String message) {
        return new ParameterException(
                spec.commandLine().getParseResult().asCommandLineList().getLast(), message);
    }

    /** Returns the installed providers, the usual ones first. */
    static List<ProviderInfo> providers() {
        return Verbena.providers().stream()
                .sorted(Comparator.comparingInt(
                        each -> PROVIDERS.contains(each.name()) ? PROVIDERS.indexOf(each.name()) : PROVIDERS.size()))
                .toList();
    }

    /** Returns the provider that was asked for, or the default one, if it works here. */
    ProviderInfo usableProvider() throws IOException {
        String name = provider != null ? provider : DeviceOptions.defaults().provider();
        List<ProviderInfo> known = providers();
        ProviderInfo chosen = known.stream()
                .filter(info -> info.name().equals(name))
                .findFirst()
                .orElseThrow(() -> usageError("unknown provider '" + name + "'; choose from "
                        + String.join(
                                ", ", known.stream().map(ProviderInfo::name).toList())));
        if (chosen.unavailable().isPresent()) {
            throw new IOException("provider " + name + " is unavailable: "
                    + chosen.unavailable().get());
        }
        return chosen;
    }

    DeviceOptions chosenDevice() throws IOException {
        DeviceOptions options =
                DeviceOptions.defaults().withProvider(usableProvider().name());
        return device == null ? options : options.withDevice(device);
    }

    Device openDevice(Map<String, String> settings) throws IOException {
        DeviceOptions options = chosenDevice();
        for (Map.Entry<String, String> setting : settings.entrySet()) {
            options = options.withSetting(setting.getKey(), setting.getValue());
        }
        return open(options);
    }

    Device openDevice() throws IOException {
        return openDevice(Map.of());
    }

    /** For a client with {@code --tcp}, whose traffic does not pass the device. */
    void requireNoCaptureOrFaults() {
        if (pcap != null || faults != null) {
            throw usageError("--pcap and --faults work on RDMA traffic, and --tcp makes none");
        }
    }

    /** Returns whether an option was given that only opening a device puts to the test. */
    boolean hasDeviceOptions() {
        return bind != null || guard || pcap != null || faults != null;
    }

    /** Opens a device with the options that were given. */
    Device open(DeviceOptions choice) throws IOException {
        DeviceOptions options = withDeviceOptions(choice);
        try {
            return Verbena.open(options);
        } catch (IllegalArgumentException badSetting) {
            String message = String.valueOf(badSetting.getMessage());
            if (faults != null && message.startsWith(BAD_FAULT)) {
                throw usageError("--faults: " + message);
            }
            throw new IOException(message, badSetting);
        }
    }

    private DeviceOptions withDeviceOptions(DeviceOptions options) throws IOException {
        InetAddress local = boundAddress();
        if (local != null) {
            options = options.withLocalAddress(local);
        }
        if (guard) {
            options = options.withGuard(GuardOptions.defaults());
        }
        if (pcap != null) {
            if (pcap.toString().isBlank() || pcap.toString().equals("-")) {
                throw usageError("--pcap takes the name of a file");
            }
            options = options.withCapture(pcap);
        }
        return faults == null ? options : options.withFaults(faults);
    }

    /** Returns the options that a second process shares. The capture is not one: this end sees both directions. */
    List<String> sharedArguments() throws IOException {
        List<String> arguments = new ArrayList<>();
        if (device != null) {
            arguments.add("--device=" + device);
        }
        InetAddress bound = boundAddress();
        if (bound != null) {
            arguments.add("--bind=" + Addresses.format(bound));
        }
        if (guard) {
            arguments.add("--guard");
        }
        if (faults != null) {
            arguments.add("--faults=" + faults);
        }
        return arguments;
    }

    /** Narrows a wildcard to the address of {@code --bind}. The device refuses any other address. */
    InetSocketAddress listenAddress(Address address, int defaultPort) throws IOException {
        InetAddress bound = boundAddress();
        InetSocketAddress wanted = address.resolve(defaultPort, bound);
        return bound != null
                        && !bound.isAnyLocalAddress()
                        && wanted.getAddress().isAnyLocalAddress()
                ? new InetSocketAddress(bound, wanted.getPort())
                : wanted;
    }

    InetSocketAddress peerAddress(Address address, int defaultPort) throws IOException {
        if (address.port().orElse(defaultPort) == 0) {
            throw usageError("nothing listens on port 0; give the port from the server's 'listening' line");
        }
        return address.resolve(defaultPort, boundAddress());
    }

    @Nullable
    InetAddress boundAddress() throws IOException {
        if (bind == null) {
            return null;
        }
        if (bind.port().isPresent()) {
            throw usageError("--bind takes an address without a port");
        }
        return bind.resolve(0, null).getAddress();
    }

    static final class ProviderNames implements Iterable<String> {
        @Override
        public Iterator<String> iterator() {
            return PROVIDERS.iterator();
        }
    }

    static final class Version implements IVersionProvider {
        @Override
        public String[] getVersion() throws IOException {
            Properties build = new Properties();
            try (InputStream in = requireNonNull(Version.class.getResourceAsStream("version.properties"))) {
                build.load(in);
            }
            return new String[] {"verbena " + build.getProperty("version") + " (Java " + Runtime.version() + ")"};
        }
    }
}
