package dev.verbena.common;

import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;

/**
 * An RDMA Write of no bytes, for a queue pair that is idle. An adapter sends no keep-alives, but fails this if the peer is dead. A live
 * peer's program sees nothing of it.
 */
public final class KeepAliveProbe {
    /** No peer checks the key of an empty Write, but some adapters refuse 0. */
    private static final RemoteRegion NOWHERE = new RemoteRegion(0, 0, 1);

    private KeepAliveProbe() {}

    /** A device's own keep-alives are better: they outlast a pause whatever retry count the peer chose. */
    public static boolean isNeededOn(Device device) {
        return !device.capabilities().supports(Feature.KEEP_ALIVE);
    }

    /** The side that accepted an iWARP connection must have received something first (RFC 5044, 7.1.2). */
    public static void stage(SendQueue sends, long id, Region anyRegion) {
        sends.write(id, anyRegion, 0, 0, NOWHERE, 0);
    }
}
