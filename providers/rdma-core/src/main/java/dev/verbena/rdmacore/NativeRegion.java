package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_MW_BIND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_1;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.IbEncodings;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mw;
import dev.verbena.spi.GrantDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.RegionDriver;
import java.lang.foreign.MemorySegment;
import java.util.Set;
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
    private final @Nullable NativeHandle registration;

    NativeRegion(NativeDomain domain, MemorySegment segment) throws RdmaException {
        this.domain = domain;
        this.segment = segment;
        address = segment.address();
        Adapter adapter = domain.device.adapter;
        int access =
                segment.isReadOnly() ? 0 : IBV_ACCESS_LOCAL_WRITE | (adapter.windows() != 0 ? IBV_ACCESS_MW_BIND : 0);
        registration = segment.byteSize() == 0 ? null : domain.registerRange(address, segment.byteSize(), access);
        localKey = registration == null ? 0 : Mr.LKEY.get(registration.address);
    }

    /** Linux pins memory for writing if windows can be bound to it, so read-only memory takes none. */
    static boolean takesWindow(MemorySegment memory, long length) {
        return !memory.isReadOnly() && length <= LARGEST_WINDOW;
    }

    @Override
    public boolean canRestrict(long length) {
        return takesWindow(segment, length);
    }

    @Override
    public MemorySegment segment() {
        return segment;
    }

    @Override
    public GrantDriver share(long offset, long length, Set<Access> access, @Nullable QueuePairDriver holder)
            throws RdmaException {
        long start = address + offset;
        if (length > 0 && canRestrict(length)) {
            int accessFlags = IbEncodings.accessFlagsOf(access);
            try {
                if (holder instanceof NativeQueuePair own && domain.device.adapter.hasWindows(IBV_MW_TYPE_2)) {
                    return own.windows.grant(window(IBV_MW_TYPE_2, start, length, accessFlags));
                }
            } catch (CallFailed e) {
                throw e.during("grant access to " + length + " bytes");
            }
            // A window of type 1 admits the whole domain as a registration does, and is not worth a binder for each
            // connection.
            Type1WindowBinder binder = holder == null ? domain.binder() : null;
            try {
                if (binder != null) {
                    return binder.grant(window(IBV_MW_TYPE_1, start, length, accessFlags));
                }
            } catch (CallFailed e) {
                domain.giveUpWindows(e);
            }
        }
        return domain.grantByRegistration(start, length, start, access);
    }

    @Override
    public GrantDriver shareAt(long iova, long offset, long length, Set<Access> access) throws RdmaException {
        if (iova != address + offset && domain.device.adapter.driver() == VendorDriver.SIW) {
            throw new UnsupportedOperationException(
                    "siw ignores a chosen address, so a grant there must be at its memory's own address");
        }
        return domain.grantByRegistration(address + offset, length, iova, access);
    }

    private MemoryWindow window(int type, long start, long length, int accessFlags) throws CallFailed, RdmaException {
        // rxe would let a peer reach all that is registered behind the window.
        try (NativeHandle behind = domain.device.adapter.driver() == VendorDriver.RXE
                ? domain.registerRange(start, length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)
                : requireNonNull(registration).retain()) {
            NativeHandle window = Mw.allocate(domain.device.context.address, domain.handle.address, type);
            window.keep(behind);
            return new MemoryWindow(domain, window, behind.address, start, length, accessFlags);
        }
    }

    @Override
    public void close() {
        if (registration != null) {
            registration.close();
        }
    }
}
