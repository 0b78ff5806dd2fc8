package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.guard.GuardedHeap;
import dev.verbena.guard.History;
import dev.verbena.internal.Checks;
import dev.verbena.spi.DomainDriver;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.channels.FileChannel;
import org.jspecify.annotations.Nullable;

/** A set of regions and queue pairs that may be used together, and with no others. Thread-safe. */
public final class ProtectionDomain extends Resource {
    private static final int PAGE = 4096;
    private static final int CACHE_LINE = 64;

    final DomainDriver driver;
    final GrantPolicy grants;

    /** This, or the domain that this stands in for. See {@link Isolation}. */
    private final ProtectionDomain home;

    /** With {@code shared}, it is the domain of one connection, which stands in for that. */
    ProtectionDomain(Device device, @Nullable ProtectionDomain shared) throws RdmaException {
        super(device, shared);
        driver = device.driver.createDomain();
        grants = new GrantPolicy(device);
        home = shared == null ? this : shared.home;
        createdAt = shared == null ? createdAt : null;
    }

    /** Returns whether a connection of this domain may use a region of another, as it could if all were in the one that they stand in for. */
    boolean canBorrow(Region region) {
        return !equals(region.domain) && home.equals(region.domain.home);
    }

    /** Allocates and registers zeroed native memory, which the region frees when it closes. */
    public Region allocate(long length) throws RdmaException {
        return allocate(length, length < PAGE ? CACHE_LINE : PAGE);
    }

    /**
     * Allocates as {@link #allocate(long)} does, which starts a region of a page or more on a page. That costs up to a page more, and matters
     * when there are thousands of small regions.
     *
     * @param alignment a power of two, up to 4096
     */
    public Region allocate(long length, int alignment) throws RdmaException {
        checkLength(length);
        if (Integer.bitCount(Checks.between("alignment", alignment, 1, PAGE)) != 1) {
            throw new IllegalArgumentException("alignment must be a power of two, not " + alignment);
        }
        GuardedHeap heap = device.guard().heapIfOn();
        try {
            if (heap != null) {
                History history = requireNonNull(newHistory(length));
                GuardedHeap.Block block = heap.allocate(length, alignment, history);
                return register(block.segment(), block::free, history);
            }
            Arena arena = Arena.ofShared();
            return register(arena.allocate(length, alignment), arena::close, null, true);
        } catch (OutOfMemoryError e) {
            throw new RdmaException(
                    Reason.OUT_OF_RESOURCES, "the system has no " + length + " bytes to give; map a file instead", e);
        }
    }

    /**
     * Maps and registers part of a file, of any size. The region unmaps it when it closes, and does not need the channel
     * to stay open.
     */
    public Region map(FileChannel file, FileChannel.MapMode mode, long offset, long length) throws IOException {
        checkLength(length);
        Arena arena = Arena.ofShared();
        return register(file.map(mode, offset, length, arena), arena::close, newHistory(length));
    }

    /**
     * Registers native memory that the caller owns. Unchecked, because nothing stops the caller from freeing it while an
     * adapter writes there: keep its arena open until the region is closed.
     *
     * @throws IllegalArgumentException if the memory is on the heap, or confined to one thread
     */
    public Region registerUnchecked(MemorySegment segment) throws RdmaException {
        if (!segment.isNative()) {
            throw new IllegalArgumentException("heap memory cannot be registered, because it moves; use allocate");
        }
        if (!segment.scope().isAlive()) {
            throw new IllegalArgumentException("the segment's arena is closed");
        }
        if (!segment.isAccessibleBy(Thread.ofVirtual().unstarted(() -> {}))) {
            throw new IllegalArgumentException(
                    "memory of a confined arena cannot be registered, because the device's thread needs it too;"
                            + " use Arena.ofShared()");
        }
        checkLength(segment.byteSize());
        return register(segment, () -> {}, newHistory(segment.byteSize()));
    }

    /** Creates a queue pair in {@link QueuePairState#INIT}, ready to have receives posted. */
    public QueuePair createQueuePair(QueuePairOptions options) throws RdmaException {
        options.checkShape(device.capabilities());
        try (var _ = device.lifecycle.hold()) {
            requireOpen();
            if (!grants.leavesOut(options.isolation)) {
                return addQueuePair(options);
            }
            grants.hasLeftConnectionOut |= options.isolation != Isolation.ALWAYS;
            ProtectionDomain own = device.create(() -> new ProtectionDomain(device, this));
            try {
                return own.addQueuePair(options);
            } finally {
                own.closeWhenUnused();
            }
        }
    }

    private QueuePair addQueuePair(QueuePairOptions options) throws RdmaException {
        return device.create(options.heapBytes(device.heapShare), () -> {
            options.checkUses(this);
            grants.requireRoomForQueuePair();
            device.requireRoomFor(QueuePair.class, Limit.QUEUE_PAIRS);
            return new QueuePair(this, options);
        });
    }

    /**
     * Creates a receive queue for several queue pairs. Needs {@link Feature#SHARED_RECEIVE_QUEUES}.
     *
     * @param segments the most scatter segments in one receive
     */
    public SharedReceiveQueue createSharedReceiveQueue(int depth, int segments) throws RdmaException {
        Capabilities capabilities = device.capabilities();
        capabilities.require(Feature.SHARED_RECEIVE_QUEUES);
        capabilities.requireWithin(Limit.QUEUE_DEPTH, Checks.atLeast("depth", depth, 1), "use a shorter queue");
        capabilities.requireWithin(Limit.SEGMENTS, Checks.atLeast("segments", segments, 1), "use fewer segments");
        return device.create(device.heapShare.ofReceives(depth, segments), () -> {
            requireOpen();
            return new SharedReceiveQueue(this, depth, segments);
        });
    }

    /** Creates the path for datagrams to a host or a multicast group. Needs {@link Feature#DATAGRAMS}. */
    public AddressHandle createAddressHandle(InetAddress address) throws RdmaException {
        device.capabilities().require(Feature.DATAGRAMS);
        return device.create(() -> {
            requireOpen();
            return new AddressHandle(this, address);
        });
    }

    /** Takes the memory over, and frees it if it cannot be registered. */
    private Region register(MemorySegment segment, Runnable free, @Nullable History history) throws RdmaException {
        return register(segment, free, history, false);
    }

    private Region register(MemorySegment segment, Runnable free, @Nullable History history, boolean isAnonymous)
            throws RdmaException {
        try {
            return device.create(() -> {
                requireOpen();
                Region region = new Region(this, null, segment, free, history);
                if (isAnonymous) {
                    region.driver.markAnonymous();
                }
                return region;
            });
        } catch (RdmaException | RuntimeException e) {
            free.run();
            throw e;
        }
    }

    private @Nullable History newHistory(long length) {
        return device.guard().heapIfOn() != null ? new History("region of " + length + " bytes") : null;
    }

    private void checkLength(long length) {
        if (length < 0) {
            throw new IllegalArgumentException("a region cannot be " + length + " bytes long");
        }
        device.capabilities().requireWithin(Limit.REGION_SIZE, length, "split the memory into several regions");
    }

    @Override
    void destroy() {
        driver.close();
    }

    @Override
    public String toString() {
        return equals(home) ? "protection domain" : "protection domain of a connection";
    }
}
