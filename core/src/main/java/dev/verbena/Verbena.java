package dev.verbena;

import dev.verbena.spi.Provider;
import java.net.InetSocketAddress;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;

/** Finds providers and opens their devices. */
public final class Verbena {
    private Verbena() {}

    /** Opens the {@linkplain DeviceOptions#defaults default} device. */
    public static Device open() throws RdmaException {
        return open(DeviceOptions.defaults());
    }

    /** Opens the first device of a provider, such as {@code iwarp}. */
    public static Device open(String provider) throws RdmaException {
        return open(DeviceOptions.provider(provider));
    }

    /**
     * Opens a device.
     *
     * @throws RdmaException with {@link Reason#DEVICE_UNAVAILABLE}, naming what is missing
     */
    public static Device open(DeviceOptions options) throws RdmaException {
        return open(Providers.load().named(options.providerName()), options);
    }

    /** Opens a device of a provider that is not installed, such as a simulated one. */
    public static Device open(Provider provider, DeviceOptions options) throws RdmaException {
        Providers.requireCurrent(provider);
        String wanted = options.device().orElse(null);
        if (wanted != null) {
            List<String> names =
                    provider.devices().stream().map(DeviceInfo::name).toList();
            if (!names.contains(wanted)) {
                throw new RdmaException(
                        Reason.DEVICE_UNAVAILABLE,
                        "provider " + provider.name() + " has no device '" + wanted + "'; it has " + names);
            }
        }
        return new Device(provider, options);
    }

    /** Lists the installed providers by name, those that cannot work here included. */
    public static List<ProviderInfo> providers() {
        return Providers.load().describe();
    }

    /**
     * Finds a device of any provider that reaches a peer, trying the default provider first. Sends nothing to the peer.
     *
     * @throws RdmaException with {@link Reason#NO_ROUTE} if none does
     */
    public static Route resolve(InetSocketAddress peer) throws RdmaException {
        Checks.resolved(peer);
        String preferred = DeviceOptions.defaults().providerName();
        List<DeviceInfo> candidates = providers().stream()
                .flatMap(provider -> provider.devices().stream())
                .sorted(Comparator.comparing(device -> !device.provider().equals(preferred)))
                .toList();
        StringJoiner refusals = new StringJoiner("; ").setEmptyValue("no provider has a device");
        for (DeviceInfo candidate : candidates) {
            try (Device device =
                    open(DeviceOptions.provider(candidate.provider()).withDevice(candidate.name()))) {
                return device.connectionManager().resolve(peer);
            } catch (RdmaException e) {
                refusals.add(candidate.name() + ": " + e.failure().message());
            }
        }
        throw new RdmaException(Reason.NO_ROUTE, "no device reaches " + Addresses.format(peer) + " (" + refusals + ")");
    }
}
