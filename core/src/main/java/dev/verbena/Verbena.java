package dev.verbena;

import dev.verbena.internal.Checks;
import dev.verbena.internal.Log;
import dev.verbena.spi.Provider;
import dev.verbena.spi.Scheduler;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;

/** Finds providers and opens their devices. */
public final class Verbena {
    /** A timeout that never passes, for the calls that wait for a peer, a message or an event. */
    public static final Duration FOREVER = WaitStrategy.FOREVER;

    private Verbena() {}

    /** Opens the {@linkplain DeviceOptions#defaults default} device. */
    public static Device open() throws RdmaException {
        return open(DeviceOptions.defaults());
    }

    /** Opens the first device of a provider, such as {@code iwarp}. */
    public static Device open(String provider) throws RdmaException {
        return open(DeviceOptions.of(provider));
    }

    /**
     * Opens a device.
     *
     * @throws RdmaException with {@link Reason#DEVICE_UNAVAILABLE}, naming what is missing
     */
    public static Device open(DeviceOptions options) throws RdmaException {
        return open(Providers.load().named(options.provider()), options);
    }

    /** Opens a device of a provider that is not installed, such as a simulated one. */
    public static Device open(Provider provider, DeviceOptions options) throws RdmaException {
        Providers.requireCurrent(provider);
        if (options.device().isPresent()) {
            provider.requireDevice(options.device().get());
        }
        options.settings().keySet().stream()
                .filter(key -> !SettingKeys.hasOwner(key, provider.name()))
                .forEach(key ->
                        Log.warn("nothing knows the setting '" + key + "', so it has no effect; check its spelling"));
        return new Device(provider, options);
    }

    /**
     * Opens the device that {@link #resolve} finds for a peer, and logs which that is.
     *
     * @throws RdmaException with {@link Reason#NO_ROUTE} if none reaches it
     */
    public static Device openFor(InetSocketAddress peer) throws RdmaException {
        DeviceInfo best = resolve(peer).device();
        Log.info("device " + best.name() + " of provider " + best.provider() + " reaches " + Addresses.format(peer)
                + "; -Dverbena.provider and -Dverbena.device pin the choice");
        return open(DeviceOptions.of(best.provider()).withDevice(best.name()));
    }

    /**
     * Returns the clock that Verbena's timeouts run on. It is like {@link System#nanoTime}, but a stop of this process, as by a
     * debugger or a long garbage collection, counts for at most a second. Use it to judge a peer's silence.
     */
    public static long nanoTime() {
        return Scheduler.SYSTEM.nanoTime();
    }

    /** Lists the installed providers by name, those that cannot work here included. */
    public static List<ProviderInfo> providers() {
        return Providers.load().describe();
    }

    /**
     * Finds the best device that reaches a peer: an adapter if one does, and else a software device, iWARP first. Linux's
     * {@code siw} comes last, since it can garble a message. The system properties {@code verbena.provider} and {@code verbena.device} narrow the choice. Sends nothing to the peer.
     *
     * @throws RdmaException with {@link Reason#NO_ROUTE} if none does
     */
    public static Route resolve(InetSocketAddress peer) throws RdmaException {
        Checks.resolved(peer);
        String provider = System.getProperty("verbena.provider");
        String name = System.getProperty("verbena.device");
        Providers installed = Providers.load();
        List<DeviceInfo> candidates = installed.describe().stream()
                .filter(each -> provider == null || each.name().equals(provider))
                .flatMap(each -> each.devices().stream())
                .filter(device -> name == null || device.name().equals(name))
                .sorted(Comparator.comparingInt(installed::rankOf))
                .toList();
        StringJoiner refusals = new StringJoiner("; ")
                .setEmptyValue(
                        provider == null && name == null
                                ? "no provider has a device"
                                : "none fits -Dverbena.provider and -Dverbena.device");
        for (DeviceInfo candidate : candidates) {
            try (Device device = open(DeviceOptions.of(candidate.provider()).withDevice(candidate.name()))) {
                return device.connectionManager().resolve(peer);
            } catch (RdmaException e) {
                if (e.reason() == Reason.OUT_OF_RESOURCES) {
                    throw e;
                }
                refusals.add(candidate.name() + ": " + e.failure().message());
            }
        }
        throw new RdmaException(Reason.NO_ROUTE, "no device reaches " + Addresses.format(peer) + " (" + refusals + ")");
    }
}
