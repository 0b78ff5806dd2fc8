package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.EFAULT;
import static dev.verbena.rdmacore.Constants.ENOMEM;
import static dev.verbena.rdmacore.Constants.EPERM;
import static dev.verbena.rdmacore.Constants.IBV_MW_TYPE_1;
import static dev.verbena.rdmacore.Constants.RLIMIT_MEMLOCK;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.Cm.Rlimit;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.RegionDriver;
import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A protection domain. */
final class NativeDomain implements DomainDriver {
    final NativeDevice device;
    final Handle handle;

    /** The grants that a peer could invalidate, by key. */
    final Map<Integer, NativeGrant> grants = new ConcurrentHashMap<>();

    private @Nullable Binder binder;
    private boolean binderFailed;

    NativeDomain(NativeDevice device) throws CallFailed {
        this.device = device;
        handle = device.own(
                device.libraries.call(Symbol.IBV_ALLOC_PD, device.context.address),
                Symbol.IBV_DEALLOC_PD,
                device.context);
    }

    @Override
    public RegionDriver register(MemorySegment segment) throws RdmaException {
        return new NativeRegion(this, segment);
    }

    /** Pins memory, which can take long, so the device's lock is not held. */
    Handle registerRange(long address, long length, int access) throws RdmaException {
        try {
            return device.own(
                    device.libraries.call(Symbol.IBV_REG_MR, handle.address, address, length, access),
                    Symbol.IBV_DEREG_MR,
                    handle);
        } catch (CallFailed e) {
            long limit = lockedMemoryLimit();
            if ((e.errno == ENOMEM || e.errno == EPERM) && limit >= 0) {
                throw new RdmaException(
                        Reason.OUT_OF_RESOURCES,
                        "cannot register " + length + " bytes: this process may lock " + limit
                                + " bytes in all; raise that with"
                                + " ulimit -l, LimitMEMLOCK= in systemd, or --ulimit memlock=-1 in Docker",
                        e);
            }
            throw e.during("register " + length + " bytes"
                    + (e.errno == EFAULT
                            ? ", which Linux does not pin if they are a writable mapping of a disk file"
                            : ""));
        }
    }

    /** Negative if there is none. */
    private static long lockedMemoryLimit() {
        try (Arena arena = Arena.ofConfined()) {
            long limit = Calls.allocate(arena, Rlimit.BYTES);
            return Calls.libc("getrlimit", RLIMIT_MEMLOCK, limit).succeeded() ? Rlimit.CURRENT.get(limit) : -1;
        }
    }

    /** Returns what binds windows for all the domain's peers, or null if this device cannot. The core calls one at a time. */
    @Nullable
    Binder binder() {
        if (binder == null && !binderFailed && device.adapter.hasWindows(IBV_MW_TYPE_1) && !device.adapter.isIwarp()) {
            try {
                binder = new Binder(this);
            } catch (CallFailed | RdmaException e) {
                binderFailed = true;
                System.getLogger("dev.verbena")
                        .log(
                                System.Logger.Level.INFO,
                                "grants will be registrations, since no window can be bound: " + e.getMessage());
            }
        }
        return binder;
    }

    void onInvalidated(int key) {
        NativeGrant grant = grants.get(key);
        if (grant != null) {
            grant.onInvalidated();
        }
    }

    @Override
    public QueuePairDriver createQueuePair(QueuePairSetup setup) throws RdmaException {
        return device.attempt("create a queue pair", () -> new NativeQueuePair(this, setup));
    }

    @Override
    public SharedReceiveQueueDriver createSharedReceiveQueue(WorkQueue receives, Runnable onLow) throws RdmaException {
        return device.attempt("create a shared receive queue", () -> new SharedReceives(this, receives, onLow));
    }

    @Override
    public AddressHandleDriver createAddressHandle(InetAddress address) throws RdmaException {
        return NativeAddressHandle.create(this, address);
    }

    @Override
    public void close() {
        if (binder != null) {
            binder.close();
        }
        handle.release();
    }
}
