package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Region;
import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import dev.verbena.run.guard.CallSite;
import dev.verbena.run.guard.Posted;
import dev.verbena.run.guard.Range;
import org.jspecify.annotations.Nullable;

/** The elements of one request, checked against their regions. It is reused for each request of a queue, under that queue's lock. */
final class ScatterGatherList {
    private final IbvPd pd;
    private final long[] offsets;
    private final long[] lengths;
    private final @Nullable Region[] regions;

    private final @Nullable IbvMr[] owners;

    /** Most requests of a queue use one region, and this spares them the look-up. */
    private @Nullable IbvMr recent;

    private int count;
    private long bytes;
    private @Nullable LocalError error;

    ScatterGatherList(IbvPd pd, int limit) {
        this.pd = pd;
        offsets = new long[limit];
        lengths = new long[limit];
        regions = new Region[limit];
        owners = new IbvMr[limit];
    }

    /** Throws if the list is one that an adapter would refuse at the post. */
    void requireFits(long list, int elements) throws Refusal {
        if (elements < 0 || elements > regions.length) {
            throw Refusal.invalid("num_sge is " + elements + ", and the queue takes " + regions.length);
        }
        if (elements > 0) {
            Refusal.requirePointer(list, "sg_list");
        }
    }

    static long lengthOf(long element) {
        return Integer.toUnsignedLong(Sge.LENGTH.get(element));
    }

    /** Reads an array of {@code struct ibv_sge}. Empty elements are left out, whatever their keys. {@link #requireValid} tells of a wrong one. */
    void read(long list, int elements, boolean isWritten) {
        count = 0;
        bytes = 0;
        error = null;
        try {
            for (long element = list; element < list + elements * Sge.BYTES; element += Sge.BYTES) {
                long length = lengthOf(element);
                if (length > 0) {
                    add(find(Sge.LKEY.get(element)), Sge.ADDR.get(element), length, isWritten);
                }
            }
        } catch (LocalError e) {
            count = 0;
            error = e;
        }
    }

    void requireValid() throws LocalError {
        if (error != null) {
            throw error;
        }
    }

    private void add(IbvMr mr, long address, long length, boolean isWritten) throws LocalError {
        Registration found = mr.registration;
        long offset = found.offsetOf(address, length);
        if (!found.pd().equals(pd)) {
            throw wrong(
                    mr, "its region is in another protection domain", "register the memory in the domain of the queue");
        }
        if (offset < 0) {
            throw wrong(
                    mr,
                    "its " + new Range(address, length) + " lie outside its region of "
                            + new Range(found.iova(), found.region().length()),
                    "keep addr and length inside the region that lkey names");
        }
        if (isWritten && !found.allows(IBV_ACCESS_LOCAL_WRITE)) {
            throw wrong(mr, "its region lacks IBV_ACCESS_LOCAL_WRITE", "register the memory with that flag");
        }
        owners[count] = mr;
        regions[count] = found.region();
        offsets[count] = offset;
        lengths[count++] = length;
        bytes += length;
    }

    private IbvMr find(int key) throws LocalError {
        IbvMr mr = recent;
        if (mr == null || mr.key != key || mr.isDestroyed) {
            if (!(pd.adapter.keys.find(key) instanceof IbvMr other && other.key == key)) {
                throw unknown(key);
            }
            recent = mr = other;
        }
        return mr;
    }

    private LocalError unknown(int key) {
        CallSite site =
                pd.adapter.guard == null ? null : pd.adapter.guard.memory().whereDeregistered(key);
        LocalError unknown = new LocalError(
                Status.LOCAL_PROTECTION_ERROR,
                site == null
                        ? "its lkey is not that of a registered region"
                        : "its lkey is that of a region which was deregistered",
                "take lkey from the ibv_mr that covers the buffer now");
        unknown.deregisteredAt = site;
        return unknown;
    }

    private static LocalError wrong(IbvMr mr, String reason, String fix) {
        LocalError wrong = new LocalError(Status.LOCAL_PROTECTION_ERROR, reason, fix);
        wrong.registeredAt = mr.createdAt;
        return wrong;
    }

    void addTo(Posted request) {
        for (int index = 0; index < count; index++) {
            request.add(
                    requireNonNull(owners[index]),
                    new Range(region(index).segment().address() + offsets[index], lengths[index]));
        }
    }

    int count() {
        return count;
    }

    long bytes() {
        return bytes;
    }

    Region region(int index) {
        return requireNonNull(regions[index]);
    }

    long offset(int index) {
        return offsets[index];
    }

    long length(int index) {
        return lengths[index];
    }
}
