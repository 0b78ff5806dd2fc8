package dev.verbena.roce.port;

import dev.verbena.soft.net.KernelDevices;
import dev.verbena.soft.net.UdpAddress;
import java.io.IOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Explains that a RoCE adapter takes the device's packets. An adapter with RoCE on consumes UDP port 4791 in hardware, so binding the
 * port succeeds and only packets from this host arrive. Thread-safe.
 */
public final class AdapterConflict {
    /** How long a result is cached. A search of sysfs reads hundreds of files, and many connects may expire together. */
    private static final Duration LIFETIME = Duration.ofSeconds(5);

    private final PortDevice device;
    private @Nullable String explanation;
    private long staleAt;
    private boolean warned;

    AdapterConflict(PortDevice device) {
        this.device = device;
        staleAt = device.firstWorker().now();
    }

    /** Warns once. Listening goes on, since clients on this host do get through. */
    public synchronized void warnListener() {
        String cause = warned ? null : explain();
        if (cause != null) {
            warned = true;
            System.getLogger("dev.verbena")
                    .log(System.Logger.Level.WARNING, "other hosts cannot reach this listener: " + cause);
        }
    }

    /** Returns why a peer's answers cannot arrive and what to do about it, or null if no adapter is in their way. */
    @Nullable
    public String explainFor(UdpAddress peer) {
        String cause = explain();
        return cause == null || isOnThisHost(peer) ? null : cause;
    }

    private boolean isOnThisHost(UdpAddress peer) {
        try {
            return device.network().owns(peer.host());
        } catch (IOException unknown) {
            return true;
        }
    }

    private synchronized @Nullable String explain() {
        UdpAddress local = device.port.address();
        long now = device.firstWorker().now();
        if (local.port() == RocePort.ROCE_V2_UDP_PORT && !local.host().isLoopbackAddress() && now - staleAt >= 0) {
            staleAt = now + LIFETIME.toNanos();
            KernelDevices.RoceAdapter adapter = device.network().kernelDevices().roceAdapterOf(local.host());
            explanation = adapter == null
                    ? null
                    : "the RoCE adapter " + adapter.name() + " takes the packets for UDP " + local + " on "
                            + adapter.interfaceName() + " before a socket sees them; use the provider native, or an"
                            + " address of another interface, or another roce.port on all Verbena peers, or turn the"
                            + " adapter's RoCE off";
        }
        return explanation;
    }
}
