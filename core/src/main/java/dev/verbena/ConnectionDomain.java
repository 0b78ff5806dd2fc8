package dev.verbena;

import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The protection domain of one {@link Connection}. Thread-safe.
 *
 * <p>An adapter ties a key to one queue pair only through a memory window of type 2. Any other key admits every peer of its
 * domain, so a connection that may need such a key gets a domain of its own. It can still use the regions of the domain that it
 * stands in for, which are registered again for it.
 */
final class ConnectionDomain {
    // Registering is slow, so the second registrations are kept: this many for a connection, and this much for a
    // device.
    private static final int MAX_KEPT = 256;
    private static final long MAX_KEPT_BYTES = 64 << 20;

    /** They may take this part of the memory that the process can pin, so that the program's own regions find room. */
    private static final int SHARE_OF_PINNABLE = 4;

    final ProtectionDomain domain;

    private final boolean isOwn;

    /** The second registration of each region. Changed under the device's lifecycle lock. */
    private final Map<Region, Region> aliases = new ConcurrentHashMap<>(0);

    /** The caller holds the lifecycle lock until it has created the queue pair, so that the choice stays right. */
    ConnectionDomain(Device device, ConnectionOptions options) throws RdmaException {
        ProtectionDomain shared = options.domain == null ? device.defaultDomain() : options.domain;
        shared.requireOpenOn(device);
        isOwn = options.ownDomain || shared.grants.leavesConnectionOut(options.domain != null);
        domain = isOwn ? device.create(() -> new ProtectionDomain(shared)) : shared;
        if (isOwn && !options.ownDomain) {
            shared.grants.onConnectionLeftOut();
        }
    }

    /** Runs a transfer on a range of a region, which stays open until that returns. */
    void transfer(Region region, long offset, long length, Transfer transfer) throws RdmaException {
        if (!domain.canBorrow(region)) {
            // If the region is of an unrelated domain, posting refuses it.
            transfer.run(region, offset);
            return;
        }
        region.retain();
        try {
            Region whole = aliases.get(region);
            if (whole == null) {
                whole = keepAlias(region);
            }
            if (whole != null) {
                transfer.run(whole, offset);
            } else {
                Region range = alias(region, region.memory.asSlice(offset, length));
                try {
                    transfer.run(range, 0);
                } finally {
                    range.closeNow();
                }
            }
        } finally {
            region.release();
        }
    }

    /** Returns null if the limits leave no room for it. */
    private @Nullable Region keepAlias(Region region) {
        Device device = domain.device;
        device.lifecycle.lock();
        try {
            aliases.keySet().removeIf(Region::isClosed);
            long room = Math.min(MAX_KEPT_BYTES, device.driver.pinnableBytes() / SHARE_OF_PINNABLE) - device.aliasBytes;
            if (!aliases.containsKey(region) && aliases.size() < MAX_KEPT && region.length() <= room) {
                aliases.put(region, alias(region, region.memory));
            }
            return aliases.get(region);
        } catch (RdmaException noRoom) {
            // The range of one transfer may still fit.
            return null;
        } finally {
            device.lifecycle.unlock();
        }
    }

    private Region alias(Region region, MemorySegment memory) throws RdmaException {
        return domain.device.create(() -> {
            domain.requireOpen();
            return new Region(domain, region, memory);
        });
    }

    /** The queue pair is closed. A domain of its own stays for as long as the program keeps a region in it. */
    void close() {
        domain.device.lifecycle.lock();
        try {
            aliases.values().forEach(Resource::closeNow);
            aliases.clear();
            if (isOwn) {
                domain.closeWhenUnused();
            }
        } finally {
            domain.device.lifecycle.unlock();
        }
    }

    interface Transfer {
        void run(Region region, long offset) throws RdmaException;
    }
}
