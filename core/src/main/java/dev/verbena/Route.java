package dev.verbena;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** How a peer is reached: through which device, and from which local address. Immutable. */
public final class Route {
    private final DeviceInfo device;
    private final InetAddress localAddress;
    private final InetSocketAddress peerAddress;

    Route(DeviceInfo device, InetAddress localAddress, InetSocketAddress peerAddress) {
        this.device = device;
        this.localAddress = localAddress;
        this.peerAddress = peerAddress;
    }

    public DeviceInfo device() {
        return device;
    }

    public InetAddress localAddress() {
        return localAddress;
    }

    public InetSocketAddress peerAddress() {
        return peerAddress;
    }

    /** Returns whether both have the same device and addresses. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Route that
                && device.equals(that.device)
                && localAddress.equals(that.localAddress)
                && peerAddress.equals(that.peerAddress);
    }

    @Override
    public int hashCode() {
        return Objects.hash(device, localAddress, peerAddress);
    }

    @Override
    public String toString() {
        return Addresses.format(peerAddress) + " through " + device;
    }
}
