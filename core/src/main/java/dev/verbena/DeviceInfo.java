package dev.verbena;

import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A device as its provider lists it. Immutable. */
public final class DeviceInfo {
    private final String provider;
    private final String name;
    private final String transport;
    private final Capabilities capabilities;
    private final Optional<PortInfo> port;

    /** For providers. */
    public DeviceInfo(
            String provider, String name, String transport, Capabilities capabilities, Optional<PortInfo> port) {
        this.provider = provider;
        this.name = name;
        this.transport = transport;
        this.capabilities = capabilities;
        this.port = port;
    }

    /** For providers of a device without a port of its own. */
    public DeviceInfo(String provider, String name, String transport, Capabilities capabilities) {
        this(provider, name, transport, capabilities, Optional.empty());
    }

    public String provider() {
        return provider;
    }

    public String name() {
        return name;
    }

    /** Returns the wire protocol, such as {@code iWARP}. */
    public String transport() {
        return transport;
    }

    public Capabilities capabilities() {
        return capabilities;
    }

    /** Returns nothing for a software device. */
    public Optional<PortInfo> port() {
        return port;
    }

    /** Returns whether both name the same device of the same provider, whatever the state of its port. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof DeviceInfo that && provider.equals(that.provider) && name.equals(that.name);
    }

    @Override
    public int hashCode() {
        return Objects.hash(provider, name);
    }

    @Override
    public String toString() {
        return name + " of provider " + provider;
    }
}
