package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.EFAULT;
import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;
import static dev.verbena.rdmacore.ffi.Constants.EPERM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_1;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.IbEncodings;
import dev.verbena.rdmacore.ffi.LockedMemory;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mr;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.GrantDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.RegionDriver;
import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A protection domain. */
final class NativeDomain implements DomainDriver {
    final NativeDevice device;
    final NativeHandle handle;

    /** The grants that a peer could invalidate, by key. */
    final Map<Integer, NativeGrant> grants = new ConcurrentHashMap<>();

    private @Nullable Type1WindowBinder binder;
    private boolean binderFailed;

    NativeDomain(NativeDevice device) throws CallFailed {
        this.device = device;
        handle = device.libraries.createIn(device.context, Symbol.IBV_ALLOC_PD, Symbol.IBV_DEALLOC_PD);
    }

    @Override
    public RegionDriver register(MemorySegment segment) throws RdmaException {
        return new NativeRegion(this, segment);
    }

    @Override
    public GrantDriver share(MemorySegment segment, Set<Access> access, QueuePairDriver holder) throws RdmaException {
        return device.adapter.hasWindows(IBV_MW_TYPE_2) && NativeRegion.takesWindow(segment, segment.byteSize())
                ? DomainDriver.super.share(segment, access, holder)
                : grantByRegistration(segment.address(), segment.byteSize(), segment.address(), access);
    }

    /** Makes a grant without a window. It admits every peer of this domain. */
    NativeGrant grantByRegistration(long start, long length, long iova, Set<Access> access) throws RdmaException {
        if (length == 0) {
            return new NativeGrant(this, new RemoteRegion(iova, 0, RemoteRegion.EMPTY.key()), () -> {});
        }
        int remote = IbEncodings.accessFlagsOf(access);
        int local = remote == IBV_ACCESS_REMOTE_READ ? 0 : IBV_ACCESS_LOCAL_WRITE;
        NativeHandle own = own(registerUnowned(start, length, iova, remote | local));
        return new NativeGrant(this, new RemoteRegion(iova, length, Mr.RKEY.get(own.address)), own::close);
    }

    /** Pins memory, which can take long, so the device's lock is not held. */
    NativeHandle registerRange(long address, long length, int access) throws RdmaException {
        return own(registerUnowned(address, length, address, access));
    }

    private NativeHandle own(long registration) {
        return device.libraries.own(registration, Symbol.IBV_DEREG_MR, handle);
    }

    /** Returns an {@code ibv_mr}, which the caller deregisters before this domain closes. */
    long registerUnowned(long address, long length, long iova, int access) throws RdmaException {
        try {
            Downcalls.Result result = iova == address
                    ? device.libraries.call(Symbol.IBV_REG_MR, handle.address, address, length, access)
                    : device.libraries.call(Symbol.IBV_REG_MR_IOVA, handle.address, address, length, iova, access);
            return result.pointer();
        } catch (CallFailed e) {
            // With a limit of 0, Linux says that it is not permitted.
            throw (e.errno == EPERM && LockedMemory.limit() == 0 ? new CallFailed("ibv_reg_mr", ENOMEM) : e)
                    .during("register " + length + " bytes"
                            + (e.errno == EFAULT
                                    ? ", which Linux does not pin if they are a writable mapping of a disk file"
                                    : ""));
        }
    }

    /**
     * Returns the binder of type 1 windows, or null if this device has none. The core calls this from one thread at a
     * time.
     */
    @Nullable
    Type1WindowBinder binder() {
        if (binder == null && !binderFailed && device.adapter.hasWindows(IBV_MW_TYPE_1)) {
            try {
                binder = new Type1WindowBinder(this);
            } catch (CallFailed | RdmaException e) {
                giveUpWindows(e);
            }
        }
        return binder;
    }

    /** A bind that fails leaves the binder's queue pair in the error state. The windows that it has bound stay valid. */
    void giveUpWindows(Exception cause) {
        binderFailed = true;
        if (binder != null) {
            binder.close();
            binder = null;
        }
        System.getLogger("dev.verbena")
                .log(
                        System.Logger.Level.INFO,
                        "grants will be registrations, since no window can be bound: " + cause.getMessage());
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
        return device.attempt(
                "create a shared receive queue", () -> new NativeSharedReceiveQueue(this, receives, onLow));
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
        handle.close();
    }
}
