package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_MW_BIND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_ZERO_BASED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_1;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mw;
import dev.verbena.rdmacore.ffi.VerbsStructs.MwBindInfo;
import org.jspecify.annotations.Nullable;

/** A memory window of type 1 or 2B, which is a grant while it is bound. Guarded by the {@link KeyTable}. */
final class IbvMw extends IbvObject {
    final int type;

    private final IbvPd pd;
    private int key;
    private @Nullable IbvMr mr;

    /** Null if the window gives no right. */
    private @Nullable Grant grant;

    IbvMw(long address, IbvPd pd, int type) throws Refusal {
        super(pd.context, address, pd);
        if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2) {
            throw Refusal.invalid("type is " + type + ", and must be 1 or 2");
        }
        this.pd = pd;
        this.type = type;
        key = adapter.keys.add(this);
        Mw.PD.set(address, pd.address);
        Mw.TYPE.set(address, type);
        Mw.RKEY.set(address, key);
    }

    /** The peer may have invalidated it, or its queue pair may be gone. */
    boolean isBound() {
        return mr != null && (grant == null || grant.isValid());
    }

    /** Binds as a {@code struct ibv_mw_bind_info} says. */
    void bind(IbvQp qp, int tag, long info) throws LocalError, RdmaException {
        long start = MwBindInfo.ADDR.get(info);
        long length = MwBindInfo.LENGTH.get(info);
        int access = MwBindInfo.MW_ACCESS_FLAGS.get(info);
        boolean isZeroBased = (access & IBV_ACCESS_ZERO_BASED) != 0;
        synchronized (adapter.keys) {
            require(pd.equals(qp.pd), "the window and the queue pair are in different protection domains");
            require(type == IBV_MW_TYPE_1 || !isBound(), "the window of type 2 is still bound; invalidate it first");
            require(type == IBV_MW_TYPE_2 || !isZeroBased, "a window of type 1 cannot be zero-based");
            require(type == IBV_MW_TYPE_1 || length != 0, "a window of type 2 cannot be empty");
            IbvMr target = length == 0 ? null : findRegion(MwBindInfo.MR.get(info), start, length, access);
            unbind();
            key = KeyTable.withTag(key, tag);
            if (target != null) {
                open(qp, target, new RemoteRegion(isZeroBased ? 0 : start, length, key), start, access);
            }
        }
    }

    private IbvMr findRegion(long pointer, long start, long length, int access) throws LocalError {
        IbvMr found;
        try {
            found = adapter.mrs.get(pointer);
        } catch (Refusal gone) {
            throw new LocalError(Status.WINDOW_BIND_ERROR, String.valueOf(gone.getMessage()));
        }
        Registration region = found.registration;
        require(region.pd().equals(pd), "the window and the region are in different protection domains");
        require(region.allows(IBV_ACCESS_MW_BIND), "the region lacks IBV_ACCESS_MW_BIND");
        require(
                (access & AccessFlags.REMOTE_CHANGES) == 0 || region.allows(IBV_ACCESS_LOCAL_WRITE),
                "the region lacks IBV_ACCESS_LOCAL_WRITE");
        require(region.offsetOf(start, length) >= 0, "the window does not lie inside the region");
        return found;
    }

    private static void require(boolean condition, String otherwise) throws LocalError {
        if (!condition) {
            throw new LocalError(Status.WINDOW_BIND_ERROR, otherwise);
        }
    }

    private void open(IbvQp qp, IbvMr target, RemoteRegion name, long start, int access) throws RdmaException {
        Region region = target.registration.region();
        long offset = target.registration.offsetOf(start, name.length());
        Access[] rights = AccessFlags.rightsOf(access).toArray(new Access[0]);
        if (rights.length > 0) {
            grant = type == IBV_MW_TYPE_1
                    ? region.shareAs(name, offset, rights)
                    : qp.queuePair.shareAs(name, region, offset, rights);
        }
        mr = target;
        target.windows.add(this);
    }

    /** Carries out {@code IBV_WR_LOCAL_INV}. */
    static void invalidate(IbvQp qp, int key) throws LocalError {
        KeyTable keys = qp.adapter.keys;
        synchronized (keys) {
            if (!(keys.find(key) instanceof IbvMw window
                    && window.key == key
                    && window.type == IBV_MW_TYPE_2
                    && window.pd.equals(qp.pd)
                    && window.isBound())) {
                throw new LocalError(
                        Status.LOCAL_OPERATION_ERROR, "invalidate_rkey is not that of a bound window of type 2");
            }
            window.unbind();
        }
    }

    private void unbind() {
        if (grant != null) {
            grant.close();
        }
        if (mr != null) {
            mr.windows.remove(this);
        }
        grant = null;
        mr = null;
    }

    @Override
    void release() {
        synchronized (adapter.keys) {
            unbind();
            adapter.keys.remove(key);
        }
    }

    @Override
    public String toString() {
        return "memory window";
    }
}
