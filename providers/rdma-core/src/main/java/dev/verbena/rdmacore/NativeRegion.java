package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.Constants.IBV_ACCESS_MW_BIND;
import static dev.verbena.rdmacore.Constants.IBV_ACCESS_REMOTE_ATOMIC;
import static dev.verbena.rdmacore.Constants.IBV_ACCESS_REMOTE_READ;
import static dev.verbena.rdmacore.Constants.IBV_ACCESS_REMOTE_WRITE;
import static dev.verbena.rdmacore.Constants.IBV_MW_TYPE_1;
import static dev.verbena.rdmacore.Constants.IBV_MW_TYPE_2;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import dev.verbena.rdmacore.Verbs.Mr;
import dev.verbena.spi.GrantDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.RegionDriver;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Memory that is registered for local use. Its grants are windows into it, or registrations of their own. */
final class NativeRegion implements RegionDriver {
    /** mlx5 binds no more. */
    private static final long LARGEST_WINDOW = 1L << 31;

    final long address;
    final int localKey;

    private final NativeDomain domain;
    private final MemorySegment segment;

    /** Null if the region is empty, which no adapter registers. */
    private final @Nullable Handle registration;

    /** See {@link #keyForRead}. */
    private final boolean needsSink;

    private volatile @Nullable Handle sink;
    private boolean closed;

    NativeRegion(NativeDomain domain, MemorySegment segment) throws RdmaException {
        this.domain = domain;
        this.segment = segment;
        address = segment.address();
        Adapter adapter = domain.device.adapter;
        // Linux pins memory for writing if windows can be bound to it.
        int access =
                segment.isReadOnly() ? 0 : IBV_ACCESS_LOCAL_WRITE | (adapter.windows() != 0 ? IBV_ACCESS_MW_BIND : 0);
        registration = segment.byteSize() == 0 ? null : domain.registerRange(address, segment.byteSize(), access);
        localKey = registration == null ? 0 : Mr.LKEY.get(registration.address);
        needsSink = adapter.isIwarp() && adapter.driver() != Driver.SIW;
    }

    /**
     * On iWARP the data of a Read comes as the peer's Write, and needs that right (RFC 5040, 5.2). It is given with a second
     * key, once the region is first read into.
     */
    int keyForRead() {
        Handle known = sink;
        return !needsSink || registration == null
                ? localKey
                : known != null ? Mr.LKEY.get(known.address) : registerSink();
    }

    private synchronized int registerSink() {
        try {
            if (sink == null && !closed) {
                sink = domain.registerRange(
                        address, segment.byteSize(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
            }
        } catch (RdmaException e) {
            System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, "a Read may fail: " + e.getMessage());
        }
        Handle made = sink;
        return made == null ? localKey : Mr.LKEY.get(made.address);
    }

    @Override
    public MemorySegment segment() {
        return segment;
    }

    @Override
    public GrantDriver share(long offset, long length, Set<Access> access, @Nullable QueuePairDriver holder)
            throws RdmaException {
        long start = address + offset;
        if (length == 0 || registration == null) {
            return new NativeGrant(domain, new RemoteRegion(start, 0, 0), () -> {});
        }
        int rights = (access.contains(Access.REMOTE_READ) ? IBV_ACCESS_REMOTE_READ : 0)
                | (access.contains(Access.REMOTE_WRITE) ? IBV_ACCESS_REMOTE_WRITE : 0)
                | (access.contains(Access.REMOTE_ATOMIC) ? IBV_ACCESS_REMOTE_ATOMIC : 0);
        try {
            if (!segment.isReadOnly()) {
                if (holder instanceof NativeQueuePair own && domain.device.adapter.hasWindows(IBV_MW_TYPE_2)) {
                    return own.windows.grant(window(IBV_MW_TYPE_2, start, length, rights));
                }
                Binder binder = length <= LARGEST_WINDOW ? domain.binder() : null;
                if (binder != null) {
                    Window window = window(IBV_MW_TYPE_1, start, length, rights);
                    try {
                        return binder.grant(window);
                    } catch (CallFailed e) {
                        domain.giveUpWindows(e);
                    }
                }
            }
        } catch (CallFailed e) {
            throw e.during("grant access to " + length + " bytes");
        }
        Handle own = domain.registerRange(
                start, length, rights | (rights == IBV_ACCESS_REMOTE_READ ? 0 : IBV_ACCESS_LOCAL_WRITE));
        return new NativeGrant(domain, new RemoteRegion(start, length, Mr.RKEY.get(own.address)), own::release);
    }

    private Window window(int type, long start, long length, int rights) throws CallFailed, RdmaException {
        // rxe would let a peer reach all that is registered behind the window.
        Handle behind = domain.device.adapter.driver() == Driver.RXE
                ? domain.registerRange(start, length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)
                : requireNonNull(registration).hold();
        try {
            return new Window(domain, type, behind, start, length, rights);
        } finally {
            behind.release();
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        Stream.of(sink, registration).filter(Objects::nonNull).forEach(Handle::release);
    }
}
