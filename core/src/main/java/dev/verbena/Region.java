package dev.verbena;

import dev.verbena.guard.History;
import dev.verbena.internal.Checks;
import dev.verbena.internal.Log;
import dev.verbena.spi.GrantDriver;
import dev.verbena.spi.RegionDriver;
import java.lang.foreign.MemorySegment;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Registered memory: what requests read from and write to. Thread-safe.
 *
 * <p>No peer can reach it until it is {@linkplain #share shared}. Closing it revokes its grants, and is refused while
 * posted work refers to it, which {@link #revoke} is not. Closing is slow next to posting, so keep regions and reuse them.
 */
public final class Region extends RefCounted {
    private static final long PAGE_MASK = 4095;

    final RegionDriver driver;

    /** Null while the guard is off. */
    final @Nullable History history;

    final MemorySegment memory;

    private final Runnable free;
    private final boolean isAlias;

    /** This, or the region that this is an alias of. */
    private final Region original;

    private volatile boolean revoked;

    /** Whether it may have grants. Set under the lifecycle lock. */
    private volatile boolean shared;

    /** With an {@code original}, this is an alias: memory of that, registered again in another domain. It closes with either. */
    Region(
            ProtectionDomain domain,
            @Nullable Region original,
            MemorySegment segment,
            Runnable free,
            @Nullable History history)
            throws RdmaException {
        super(domain, original);
        this.memory = segment;
        this.free = free;
        this.history = history;
        this.driver = domain.driver.register(segment);
        isAlias = original != null;
        this.original = original != null ? original : this;
        createdAt = isAlias ? null : createdAt;
        count(1);
        device.counters.add(DeviceCounters.REGISTERED_BYTES, length());
    }

    private void count(int change) {
        if (isAlias) {
            device.aliasBytes += change * length();
        } else if (!driver.canRestrict(length())) {
            domain.grants.unrestrictableRegions += change;
        }
    }

    @Override
    boolean closesWith(Resource parent) {
        return isAlias;
    }

    /** Returns the memory. Leave a posted range alone until its request completes. */
    public MemorySegment segment() {
        // The JVM refuses the access that follows, but cannot say who closed the region.
        if (history != null && isClosed() && !memory.scope().isAlive()) {
            onUsedAfterClose();
        }
        return memory;
    }

    public long length() {
        return memory.byteSize();
    }

    public ProtectionDomain domain() {
        return domain;
    }

    /** Opens the whole region to peers. See {@link #share(long, long, Access...)}. */
    public Grant share(Access... access) throws RdmaException {
        return share(0, length(), access);
    }

    /**
     * Opens a range to every peer of this domain that knows the key. No peer can invalidate such a grant, since others
     * may need it (RFC 5040, 8.1.1). {@link QueuePair#share} opens a range to one peer.
     *
     * <p>On an adapter, call this before the connections that need it are made. Earlier ones may have {@linkplain
     * ConnectionOptions#withOwnDomain domains of their own}, whose peers it does not admit.
     */
    public Grant share(long offset, long length, Access... access) throws RdmaException {
        Set<Access> rights = checkGrant(offset, length, access);
        return device.create(() -> {
            requireRoomForGrant();
            return new Grant(driver.share(offset, length, rights, null), domain, GrantPolicy.Scope.DOMAIN, this);
        });
    }

    /**
     * Opens a range as {@link #share(long, long, Access...)} does, at an address of the caller's choice: {@code ibv_reg_mr_iova}. It is for
     * peers that compute addresses, as C programs do from their own pointers. A software device otherwise draws the address at random, which
     * makes a grant harder to guess.
     *
     * @param address unsigned. As Linux demands, it must have the same offset in a page as the range's own address
     */
    public Grant shareAt(long address, long offset, long length, Access... access) throws RdmaException {
        Set<Access> rights = checkGrant(offset, length, access);
        long inPage = (memory.address() + offset) & PAGE_MASK;
        if ((address & PAGE_MASK) != inPage) {
            throw new IllegalArgumentException("address 0x" + Long.toHexString(address)
                    + " must have the same offset in a page of 4096 bytes as the range, which is " + inPage);
        }
        checkAddress(address, length);
        return device.create(() -> {
            requireRoomForGrant();
            return new Grant(driver.shareAt(address, offset, length, rights), domain, GrantPolicy.Scope.DOMAIN, this);
        });
    }

    /**
     * Opens {@code name.length()} bytes from {@code offset} to every peer of this domain, under the address and key of {@code name}. The range is
     * as hard to guess as the caller makes it. An atomic fails unless its word is aligned in memory too. Needs {@link Feature#CHOSEN_KEYS}.
     *
     * @throws IllegalArgumentException if an open grant of the device has that key
     */
    public Grant shareAs(RemoteRegion name, long offset, Access... access) throws RdmaException {
        return shareAs(null, name, offset, access);
    }

    Grant shareAs(@Nullable QueuePair holder, RemoteRegion name, long offset, Access... access) throws RdmaException {
        device.capabilities().require(Feature.CHOSEN_KEYS);
        Set<Access> rights = checkGrant(offset, name.length(), access);
        checkAddress(name.address(), name.length());
        return device.create(() -> {
            requireRoomForGrant();
            if (holder == null) {
                return new Grant(driver.shareAs(name, offset, rights, null), domain, GrantPolicy.Scope.DOMAIN, this);
            }
            holder.requireOpen();
            requireIn(holder.domain());
            GrantDriver granted = driver.shareAs(name, offset, rights, holder.driver);
            return new Grant(granted, domain, GrantPolicy.Scope.QUEUE_PAIR, this, holder);
        });
    }

    private static void checkAddress(long address, long length) {
        if (Long.compareUnsigned(address + length, address) < 0) {
            throw new IllegalArgumentException(
                    length + " bytes at address 0x" + Long.toHexString(address) + " pass the highest address");
        }
    }

    /**
     * Takes the memory from the device although work may still be posted, as {@code ibv_dereg_mr} does. When this returns, the grants are closed
     * and the device never touches the memory again. A request that needs it fails with {@link Status#LOCAL_PROTECTION_ERROR} when it is reached.
     * The region closes now if no request refers to it, and else as by {@link #closeLater}. Needs {@link Feature#REGION_REVOCATION}.
     */
    public void revoke() {
        device.capabilities().require(Feature.REGION_REVOCATION);
        revoked = true;
        if (tryBeginClose()) {
            closeNow();
            return;
        }
        try (var _ = device.lifecycle.hold()) {
            if (isClosed()) {
                return;
            }
            closeGrants();
            driver.awaitRevoked();
        }
        if (history != null) {
            // The guard reads posted memory under this monitor.
            synchronized (history) {
                history.onFreed();
            }
        }
        closeLater();
    }

    boolean isRevoked() {
        return original.revoked;
    }

    /** @param exclusive whether to refuse a grant that other peers could use */
    Grant shareWith(QueuePair holder, boolean exclusive, long offset, long length, Access... access)
            throws RdmaException {
        Set<Access> rights = checkGrant(offset, length, access);
        return device.create(() -> {
            requireRoomForGrant();
            holder.requireOpen();
            ProtectionDomain target = holder.domain();
            boolean borrowed = holder.canBorrow(this);
            if (!borrowed) {
                requireIn(target);
            }
            boolean restricted = device.capabilities().supports(Feature.EXCLUSIVE_GRANTS) && driver.canRestrict(length);
            GrantPolicy.Scope scope = GrantPolicy.Scope.QUEUE_PAIR;
            if (exclusive && !restricted && length > 0) {
                target.grants.requireAlone(this);
                scope = GrantPolicy.Scope.RESERVED_DOMAIN;
            }
            GrantDriver granted = borrowed
                    ? target.driver.share(memory.asSlice(offset, length), rights, holder.driver)
                    : driver.share(offset, length, rights, holder.driver);
            return new Grant(granted, target, scope, this, holder);
        });
    }

    private void requireRoomForGrant() {
        requireOpen();
        if (isRevoked()) {
            throw new IllegalStateException(this + " is revoked");
        }
        device.requireRoomFor(Grant.class, Limit.GRANTS);
        shared = true;
    }

    void closeGrantsIfShared() {
        if (shared) {
            try (var _ = device.lifecycle.hold()) {
                shared = false;
                closeGrants();
            }
        }
    }

    private Set<Access> checkGrant(long offset, long length, Access... access) {
        Checks.range("region", offset, length, length());
        if (access.length == 0) {
            throw new IllegalArgumentException("a grant needs at least one kind of access");
        }
        Set<Access> rights = EnumSet.copyOf(List.of(access));
        if (rights.contains(Access.REMOTE_ATOMIC)) {
            device.capabilities().require(Feature.ATOMICS);
        }
        if (rights.contains(Access.REMOTE_WRITE) || rights.contains(Access.REMOTE_ATOMIC)) {
            requireWritable();
        }
        return rights;
    }

    void requireWritable() {
        if (memory.isReadOnly()) {
            throw new IllegalArgumentException(this + " is read-only, so nothing can land in it");
        }
    }

    void requireIn(ProtectionDomain expected) {
        if (!domain.equals(expected)) {
            throw new IllegalArgumentException(this + " belongs to another protection domain than the queue");
        }
    }

    @Override
    void onUsedAfterClose() {
        // Closing a device is the way to stop the threads that still use it.
        if (history != null && !device.isClosed()) {
            device.guard().findings.accept(history.usedAfterFree());
        }
    }

    @Override
    void beforeCloseLater() {
        noteFreed();
    }

    private void noteFreed() {
        if (history != null) {
            history.onFreed();
        }
    }

    @Override
    void destroy() {
        noteFreed();
        count(-1);
        driver.close();
        device.counters.add(DeviceCounters.RELEASED_BYTES, length());
    }

    @Override
    void afterDestroy() {
        try {
            free.run();
        } catch (IllegalStateException e) {
            Log.warn("the memory of " + this + " cannot be freed, because a channel or native call still uses it", e);
        }
    }

    @Override
    public String toString() {
        return "region of " + length() + " bytes";
    }
}
