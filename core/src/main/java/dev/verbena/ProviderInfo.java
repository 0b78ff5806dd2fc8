package dev.verbena;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** An installed provider. Immutable. */
public final class ProviderInfo {
    private final String name;
    private final String description;
    private final List<DeviceInfo> devices;
    private final Optional<String> unavailable;

    ProviderInfo(String name, String description, List<DeviceInfo> devices, Optional<String> unavailable) {
        this.name = name;
        this.description = description;
        this.devices = List.copyOf(devices);
        this.unavailable = unavailable;
    }

    public String name() {
        return name;
    }

    public String description() {
        return description;
    }

    public List<DeviceInfo> devices() {
        return devices;
    }

    /** Returns why it cannot work on this machine, if it cannot. */
    public Optional<String> unavailable() {
        return unavailable;
    }

    /** Returns whether both name the same provider. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof ProviderInfo that && name.equals(that.name);
    }

    @Override
    public int hashCode() {
        return name.hashCode();
    }

    @Override
    public String toString() {
        return "provider " + name;
    }
}
