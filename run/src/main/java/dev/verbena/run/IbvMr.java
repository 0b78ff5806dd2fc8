package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_HUGETLB;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_MW_BIND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_ON_DEMAND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_OPTIONAL_RANGE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_ZERO_BASED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_REREG_MR_CHANGE_ACCESS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_REREG_MR_CHANGE_PD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_REREG_MR_CHANGE_TRANSLATION;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mr;
import dev.verbena.run.guard.Range;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A memory region. As on most adapters, its local and its remote key are the same. */
final class IbvMr extends IbvObject {
    private static final int KNOWN_ACCESS = IBV_ACCESS_LOCAL_WRITE
            | AccessFlags.REMOTE
            | IBV_ACCESS_MW_BIND
            | IBV_ACCESS_HUGETLB
            | IBV_ACCESS_OPTIONAL_RANGE;

    private static final int CHANGES =
            IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS;

    private static final long PAGE_MASK = 4095;

    final int key;
    volatile Registration registration;

    /** The windows that were bound to it last. Guarded by the {@link KeyTable}, as is the grant. */
    final Set<IbvMw> windows = new HashSet<>(0);

    private @Nullable Grant grant;
    private long lockedBytes;

    IbvMr(long address, IbvPd pd, long memory, long length, long iova, int access) throws Refusal, RdmaException {
        super(pd.context, address, pd);
        checkAccess(access);
        if (((memory ^ iova) & PAGE_MASK) != 0) {
            throw Refusal.invalid("iova and addr must have the same offset in a page");
        }
        adapter.limits.requireLockable(Limits.lockedBytesOf(memory, length));
        registration = new Registration(pd, register(pd, memory, length), iova, access);
        key = adapter.keys.add(this);
        try {
            publish();
        } catch (RdmaException | RuntimeException e) {
            release();
            throw e;
        }
    }

    private static void checkAccess(int access) throws Refusal {
        if ((access & (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_ZERO_BASED)) != 0) {
            throw Refusal.unsupported("IBV_ACCESS_ON_DEMAND or IBV_ACCESS_ZERO_BASED");
        }
        if ((access & ~KNOWN_ACCESS) != 0) {
            throw Refusal.invalid("access has unknown flags");
        }
        if ((access & AccessFlags.REMOTE_CHANGES) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
            throw Refusal.invalid("remote Writes and atomics need IBV_ACCESS_LOCAL_WRITE too");
        }
    }

    private static Region register(IbvPd pd, long memory, long length) throws RdmaException {
        return pd.domain.registerUnchecked(MEMORY.asSlice(memory, length));
    }

    /** Opens the registration to peers, and shows it to the program. */
    private void publish() throws RdmaException {
        Registration now = registration;
        Region region = now.region();
        Range range = new Range(region.segment().address(), region.length());
        countLocked(Limits.lockedBytesOf(range.start(), range.length()));
        if (adapter.guard != null) {
            adapter.guard
                    .memory()
                    .onRegistered(this, range, now.allows(AccessFlags.REMOTE_CHANGES | IBV_ACCESS_MW_BIND));
        }
        Access[] rights = AccessFlags.rightsOf(now.access()).toArray(new Access[0]);
        grant = rights.length == 0
                ? null
                : region.shareAs(new RemoteRegion(now.iova(), region.length(), key), 0, rights);
        Mr.PD.set(address, now.pd().address);
        Mr.ADDR.set(address, region.segment().address());
        Mr.LENGTH.set(address, region.length());
        Mr.LKEY.set(address, key);
        Mr.RKEY.set(address, key);
    }

    private void countLocked(long bytes) {
        adapter.limits.countLocked(bytes - lockedBytes);
        lockedBytes = bytes;
    }

    /** It keeps its key. Posted work goes on unless the memory or the domain changes. */
    void reregister(int changes, int access, long newPd, long memory, long length) throws Refusal, RdmaException {
        Registration old = registration;
        if (changes == 0 || (changes & ~CHANGES) != 0) {
            throw Refusal.invalid("flags must name what to change");
        }
        int newAccess = (changes & IBV_REREG_MR_CHANGE_ACCESS) != 0 ? access : old.access();
        checkAccess(newAccess);
        IbvPd pd = (changes & IBV_REREG_MR_CHANGE_PD) != 0 ? requireSameContext(adapter.pds.get(newPd)) : old.pd();
        boolean moves = (changes & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
        synchronized (adapter.keys) {
            requireUnused();
            Region region = old.region();
            if (moves) {
                adapter.limits.requireLockable(Limits.lockedBytesOf(memory, length) - lockedBytes);
                region = register(pd, memory, length);
            } else if (!pd.equals(old.pd())) {
                region = register(pd, region.segment().address(), region.length());
            }
            if (grant != null) {
                grant.close();
            }
            registration = new Registration(pd, region, moves ? memory : old.iova(), newAccess);
            if (!region.equals(old.region())) {
                old.region().revoke();
            }
            useOnly(List.of(pd));
            publish();
        }
    }

    @Override
    void requireUnused() throws Refusal {
        synchronized (adapter.keys) {
            for (IbvMw window : windows) {
                if (window.isBound()) {
                    throw busy("has a window bound to it", "invalidate or deallocate the window first", window);
                }
            }
        }
    }

    @Override
    void release() {
        if (adapter.guard != null) {
            adapter.guard.memory().onDeregistered(this, key);
        }
        countLocked(0);
        adapter.keys.remove(key);
        registration.region().revoke();
    }

    @Override
    public String toString() {
        return "memory region";
    }
}
