package dev.verbena;

import java.util.Optional;

/**
 * A device as its provider lists it.
 *
 * @param transport the wire protocol, such as {@code iWARP}
 * @param port empty for a software device
 */
public record DeviceInfo(
        String provider, String name, String transport, Capabilities capabilities, Optional<PortInfo> port) {
    /** For a device without a port of its own. */
    public DeviceInfo(String provider, String name, String transport, Capabilities capabilities) {
        this(provider, name, transport, capabilities, Optional.empty());
    }
}
