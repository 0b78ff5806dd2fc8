package dev.verbena.cli.support;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.ProviderInfo;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.Spec;

/** The options that every command takes, before or after its name. Each {@link Subcommand} has them. */
public abstract class GlobalOptions {
    /** How a device's refusal of the setting {@code faults} starts. */
    private static final String BAD_FAULT = "bad fault ";

    private static final List<String> PROVIDERS = List.of("iwarp", "roce", "native");

    public final Output output;

    @Option(
            names = "--provider",
            paramLabel = "NAME",
            order = 100,
            scope = ScopeType.INHERIT,
            completionCandidates = GlobalOptions.ProviderNames.class,
            converter = GlobalOptions.ProviderNames.class,
            description = "iwarp, roce or native (default: iwarp, but native for report).")
    public @Nullable String provider;

    @Option(
            names = "--device",
            paramLabel = "NAME",
            order = 101,
            scope = ScopeType.INHERIT,
            description = "A device that 'verbena devices' lists (default: the provider's first that is active).")
    public @Nullable String device;

    @Option(
            names = "--bind",
            paramLabel = "ADDR",
            order = 102,
            scope = ScopeType.INHERIT,
            description = "Use only this address of this machine.")
    @Nullable
    HostAndPort bind;

    @Option(
            names = "--guard",
            order = 103,
            scope = ScopeType.INHERIT,
            description = "Check how the device is used, and report mistakes.")
    public boolean guard;

    @Option(
            names = "--pcap",
            paramLabel = "FILE",
            order = 104,
            scope = ScopeType.INHERIT,
            description = "Write the traffic to a file for Wireshark, data and keys included.")
    public @Nullable Path pcap;

    @Option(
            names = "--faults",
            paramLabel = "SPEC",
            order = 105,
            scope = ScopeType.INHERIT,
            description = "Disturb the links, as in delay=1ms,loss=1%%,seed=7.")
    public @Nullable String faults;

    @Option(
            names = "--json",
            order = 106,
            scope = ScopeType.INHERIT,
            description = "Print results as JSON, one object a line.")
    public boolean json;

    @Spec
    protected CommandSpec spec;

    protected GlobalOptions(Output output) {
        this.output = output;
    }

    /** Returns an error that points to the help of the command that was named. */
    public ParameterException usageError(String message) {
        return new ParameterException(
                spec.commandLine().getParseResult().asCommandLineList().getLast(), message);
    }

    /** Returns the installed providers, the usual ones first. */
    public static List<ProviderInfo> providers() {
        return Verbena.providers().stream()
                .sorted(Comparator.comparingInt(
                        each -> PROVIDERS.contains(each.name()) ? PROVIDERS.indexOf(each.name()) : PROVIDERS.size()))
                .toList();
    }

    /** Returns the provider that was asked for, or the default one, if it works here. */
    public ProviderInfo usableProvider() throws IOException {
        String name = new ProviderNames()
                .convert(provider != null ? provider : DeviceOptions.defaults().provider());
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

    public DeviceOptions chosenDevice() throws IOException {
        DeviceOptions options =
                DeviceOptions.defaults().withProvider(usableProvider().name());
        return device == null ? options : options.withDevice(device);
    }

    public Device openDevice() throws IOException {
        return open(chosenDevice());
    }

    /** For a client with {@code --tcp}, whose traffic does not pass the device. */
    public void requireNoCaptureOrFaults() {
        if (pcap != null || faults != null) {
            throw usageError("--pcap and --faults work on RDMA traffic, and --tcp makes none");
        }
    }

    /** Returns whether an option was given that only opening a device puts to the test. */
    public boolean hasDeviceOptions() {
        return bind != null || guard || pcap != null || faults != null;
    }

    /** Opens a device with the options that were given. */
    public Device open(DeviceOptions options) throws IOException {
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
        options = faults == null ? options : options.withFaults(faults);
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

    /** Returns the options that a second process shares. The capture is not one: this end sees both directions. */
    public List<String> sharedArguments() throws IOException {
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
    public InetSocketAddress listenAddress(HostAndPort address, int defaultPort) throws IOException {
        InetAddress bound = boundAddress();
        InetSocketAddress wanted = address.resolve(defaultPort, bound);
        return bound != null
                        && !bound.isAnyLocalAddress()
                        && wanted.getAddress().isAnyLocalAddress()
                ? new InetSocketAddress(bound, wanted.getPort())
                : wanted;
    }

    public InetSocketAddress peerAddress(HostAndPort address, int defaultPort) throws IOException {
        if (address.port().orElse(defaultPort) == 0) {
            throw usageError("nothing listens on port 0; give the port from the server's 'listening' line");
        }
        return address.resolve(defaultPort, boundAddress());
    }

    public @Nullable InetAddress boundAddress() throws IOException {
        if (bind == null) {
            return null;
        }
        if (bind.port().isPresent()) {
            throw usageError("--bind takes an address without a port");
        }
        return bind.resolve(0, null).getAddress();
    }

    static final class ProviderNames implements Iterable<String>, ITypeConverter<String> {
        /** Takes our own providers as their standards spell them. Any other provider's name stays as it was typed. */
        @Override
        public String convert(String text) {
            String name = text.strip().toLowerCase(Locale.ROOT).replaceFirst("^roce[ _-]?v2$", "roce");
            return PROVIDERS.contains(name) ? name : text;
        }

        @Override
        public Iterator<String> iterator() {
            return PROVIDERS.iterator();
        }
    }
}
