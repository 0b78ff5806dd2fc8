package dev.verbena;

import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The regions of related domains that are registered a second time, for one queue pair with {@link Isolation}. Thread-safe. */
final class RegistrationCache {
    // Registering is slow, so registrations are kept: this many for a queue pair, and this much for a device.
    private static final int MAX_KEPT = 256;
    private static final long MAX_KEPT_BYTES = 64 << 20;

    /** They may take this part of the memory that the process can pin, so that the program's own regions find room. */
    private static final int SHARE_OF_PINNABLE = 4;

    private final QueuePair queuePair;

    /** The second registration of each region. Changed under the device's lifecycle lock. */
    private final Map<Region, Region> aliases = new ConcurrentHashMap<>(0);

    RegistrationCache(QueuePair queuePair) {
        this.queuePair = queuePair;
    }

    RegionLease lease(Region region, long offset, long length) throws RdmaException {
        region.retain();
        try {
            Region whole = aliases.get(region);
            if (whole == null) {
                whole = keepAlias(region);
            }
            if (whole != null) {
                return new RegionLease(whole, offset, region::release);
            }
            Region range = alias(region, region.memory.asSlice(offset, length));
            return new RegionLease(range, 0, () -> {
                try {
                    range.closeNow();
                } finally {
                    region.release();
                }
            });
        } catch (RdmaException | RuntimeException e) {
            region.release();
            throw e;
        }
    }

    /** Returns null if the limits leave no room for it. */
    private @Nullable Region keepAlias(Region region) {
        Device device = queuePair.device;
        try (var _ = device.lifecycle.hold()) {
            aliases.keySet().removeIf(Region::isClosed);
            long room = Math.min(MAX_KEPT_BYTES, device.driver.pinnableBytes() / SHARE_OF_PINNABLE) - device.aliasBytes;
            if (!aliases.containsKey(region) && aliases.size() < MAX_KEPT && region.length() <= room) {
                aliases.put(region, alias(region, region.memory));
            }
            return aliases.get(region);
        } catch (RdmaException noRoom) {
            // The range of one transfer may still fit.
            return null;
        }
    }

    private Region alias(Region region, MemorySegment memory) throws RdmaException {
        return queuePair.device.create(() -> {
            queuePair.requireOpen();
            return new Region(queuePair.domain(), region, memory, () -> {}, null);
        });
    }

    /** The queue pair has let go of its requests. The caller holds the lifecycle lock. */
    void close() {
        aliases.values().forEach(Resource::closeNow);
        aliases.clear();
    }
}
