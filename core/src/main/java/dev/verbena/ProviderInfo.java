package dev.verbena;

import java.util.List;
import java.util.Optional;

/**
 * An installed provider.
 *
 * @param unavailable why it cannot work on this machine, if it cannot
 */
public record ProviderInfo(String name, String description, List<DeviceInfo> devices, Optional<String> unavailable) {
    public ProviderInfo {
        devices = List.copyOf(devices);
    }
}
