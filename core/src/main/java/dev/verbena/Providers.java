package dev.verbena;

import dev.verbena.spi.Provider;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The installed providers. One that fails to load is remembered with its error, and hides no other. */
final class Providers {
    /** A broken service file can make the loader fail for ever without moving on. */
    private static final int MAX_BROKEN = 16;

    private final Map<String, Provider> usable = new TreeMap<>();
    private final List<ProviderInfo> broken = new ArrayList<>();

    /** Asks the thread's context class loader, or else Verbena's own, since a container may give a thread one that cannot see Verbena. */
    static Providers load() {
        Providers found = load(ServiceLoader.load(Provider.class));
        if (!found.usable.isEmpty()) {
            return found;
        }
        Providers own = load(ServiceLoader.load(Provider.class, Provider.class.getClassLoader()));
        return own.usable.isEmpty() ? found : own;
    }

    private static Providers load(ServiceLoader<Provider> loader) {
        Providers found = new Providers();
        Iterator<ServiceLoader.Provider<Provider>> services = loader.stream().iterator();
        while (found.broken.size() < MAX_BROKEN) {
            String name = "unknown";
            try {
                if (!services.hasNext()) {
                    break;
                }
                ServiceLoader.Provider<Provider> service = services.next();
                name = service.type().getName();
                Provider provider = service.get();
                name = provider.name();
                requireCurrent(provider);
                found.usable.putIfAbsent(name, provider);
            } catch (RdmaException | ServiceConfigurationError | LinkageError e) {
                found.broken.add(new ProviderInfo(
                        name, "failed to load", List.of(), Optional.of(String.valueOf(e.getMessage()))));
            }
        }
        return found;
    }

    static void requireCurrent(Provider provider) throws RdmaException {
        if (provider.spiVersion() != Provider.SPI_VERSION) {
            throw new RdmaException(
                    Reason.DEVICE_UNAVAILABLE,
                    "provider " + provider.name() + " (" + provider.getClass().getName()
                            + ") was built for SPI version "
                            + provider.spiVersion() + ", but this core has version " + Provider.SPI_VERSION
                            + "; use the same Verbena release for both");
        }
    }

    Provider named(String name) throws RdmaException {
        Provider provider = usable.get(name);
        if (provider != null) {
            return provider;
        }
        String message = broken.stream()
                .filter(info -> info.name().equals(name))
                .findFirst()
                .flatMap(ProviderInfo::unavailable)
                .orElseGet(() -> whyAbsent(name));
        throw new RdmaException(Reason.DEVICE_UNAVAILABLE, message);
    }

    private String whyAbsent(String name) {
        String artifact = switch (name) {
            case "iwarp", "roce" -> "verbena-" + name;
            case "native" -> "verbena-rdma-core";
            default -> "its jar";
        };
        return "provider '" + name + "' is not installed; put " + artifact
                + " with its dependencies on the class path or module path"
                + (usable.isEmpty() ? "" : ", or choose from: " + String.join(", ", usable.keySet()))
                + broken.stream()
                        .map(info ->
                                " (one failed to load: " + info.unavailable().orElseThrow() + ')')
                        .collect(Collectors.joining());
    }

    boolean has(String name) {
        return usable.containsKey(name);
    }

    List<ProviderInfo> describe() {
        return Stream.concat(usable.values().stream().map(Providers::describe), broken.stream())
                .toList();
    }

    private static ProviderInfo describe(Provider provider) {
        try {
            return new ProviderInfo(provider.name(), provider.description(), provider.devices(), Optional.empty());
        } catch (RdmaException | IllegalArgumentException missingOrMisconfigured) {
            return unavailable(provider, String.valueOf(missingOrMisconfigured.getMessage()));
        } catch (RuntimeException | LinkageError e) {
            return unavailable(provider, "it failed to list its devices: " + e);
        }
    }

    private static ProviderInfo unavailable(Provider provider, String why) {
        return new ProviderInfo(provider.name(), provider.description(), List.of(), Optional.of(why));
    }

    /** Returns a device's place in the order that {@link Verbena#resolve} states. The lowest is the best. */
    int rankOf(DeviceInfo device) {
        Provider provider = usable.get(device.provider());
        if (provider != null && provider.isLastResort(device)) {
            return 3;
        }
        return device.port().isPresent() ? 0 : device.provider().equals("iwarp") ? 1 : 2;
    }
}
