package dev.verbena;

import static java.util.Objects.requireNonNull;

import java.net.InetAddress;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Which device to open, and how. Immutable. */
public final class DeviceOptions {
    private final String provider;
    private final @Nullable String device;
    private final @Nullable InetAddress localAddress;
    private final Map<String, String> settings;
    private final @Nullable GuardOptions guard;

    private DeviceOptions(
            String provider,
            @Nullable String device,
            @Nullable InetAddress localAddress,
            Map<String, String> settings,
            @Nullable GuardOptions guard) {
        this.provider = provider;
        this.device = device;
        this.localAddress = localAddress;
        this.settings = settings;
        this.guard = guard;
    }

    /** Chooses what the system properties {@code verbena.provider} and {@code verbena.device} name, or else {@code iwarp}. */
    public static DeviceOptions defaults() {
        return new DeviceOptions(
                System.getProperty("verbena.provider", "iwarp"),
                System.getProperty("verbena.device"),
                null,
                Map.of(),
                null);
    }

    /** Chooses the first device of a provider. */
    public static DeviceOptions of(String provider) {
        return new DeviceOptions(requireNonNull(provider), null, null, Map.of(), null);
    }

    /** Chooses the device and local address of a route. */
    public static DeviceOptions of(Route route) {
        return of(route.device().provider()).withDevice(route.device().name()).withLocalAddress(route.localAddress());
    }

    /** Chooses another provider, and keeps all else. */
    public DeviceOptions withProvider(String name) {
        return new DeviceOptions(requireNonNull(name), device, localAddress, settings, guard);
    }

    /** Chooses a device by its {@linkplain DeviceInfo#name name}. */
    public DeviceOptions withDevice(String name) {
        return new DeviceOptions(provider, requireNonNull(name), localAddress, settings, guard);
    }

    /** Ties the device to one address of this machine. Without it, the routing table chooses for each peer. */
    public DeviceOptions withLocalAddress(InetAddress address) {
        return new DeviceOptions(provider, device, requireNonNull(address), settings, guard);
    }

    /**
     * Sets one of a provider's own options, such as {@code iwarp.crc}. A provider refuses a key of its own that it does
     * not know, and ignores those of other providers.
     */
    public DeviceOptions withSetting(String key, String value) {
        SettingKeys.check(key);
        Map<String, String> more = new HashMap<>(settings);
        more.put(key, value);
        return new DeviceOptions(provider, device, localAddress, Map.copyOf(more), guard);
    }

    /** Turns the {@link Guard} on. The system property {@code verbena.guard=true} does so with the default options. */
    public DeviceOptions withGuard(GuardOptions options) {
        return new DeviceOptions(provider, device, localAddress, settings, requireNonNull(options));
    }

    /** Shows the counters of the device and of each queue pair through JMX. This is the setting {@code jmx}. */
    public DeviceOptions withJmx() {
        return withSetting("jmx", "true");
    }

    /** Has a software device write its traffic to a file that Wireshark reads. This is the setting {@code pcap}. */
    public DeviceOptions withCapture(Path file) {
        return withSetting("pcap", file.toString());
    }

    /**
     * Has a software device disturb its own links. This is the setting {@code faults}, and is checked when the device is
     * opened.
     *
     * @param specification such as {@code delay=5ms,reset=0.1%,seed=7}; docs/testing.md has the grammar
     */
    public DeviceOptions withFaults(String specification) {
        return withSetting("faults", specification);
    }

    @Nullable
    GuardOptions guard() {
        return guard == null && isOn("guard") ? GuardOptions.defaults() : guard;
    }

    /** Reads a switch. A system property that is given without a value is on. */
    boolean isOn(String key) {
        String value = settings().getOrDefault(key, "false");
        return switch (value.strip().toLowerCase(Locale.ROOT)) {
            case "true", "" -> true;
            case "false" -> false;
            default ->
                throw new IllegalArgumentException("setting " + key + " must be true or false, not '" + value + "'");
        };
    }

    public String provider() {
        return provider;
    }

    public Optional<String> device() {
        return Optional.ofNullable(device);
    }

    public Optional<InetAddress> localAddress() {
        return Optional.ofNullable(localAddress);
    }

    /** Returns the settings, on top of the system properties named {@code verbena.KEY}. */
    public Map<String, String> settings() {
        Map<String, String> all = new TreeMap<>();
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith("verbena.")) {
                all.put(name.substring("verbena.".length()), System.getProperty(name, ""));
            }
        }
        all.putAll(settings);
        return Collections.unmodifiableMap(all);
    }
}
