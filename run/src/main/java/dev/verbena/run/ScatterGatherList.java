package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Region;
import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import org.jspecify.annotations.Nullable;

/** The elements of one request, checked against their regions. It is reused for each request of a queue, under that queue's lock. */
final class ScatterGatherList {
    private final IbvPd pd;
    private final long[] offsets;
    private final long[] lengths;
    private final @Nullable Region[] regions;

    /** Most requests of a queue use one region, and this spares them the look-up. */
    private @Nullable IbvMr recent;

    private int count;
    private long bytes;

    ScatterGatherList(IbvPd pd, int limit) {
        this.pd = pd;
        offsets = new long[limit];
        lengths = new long[limit];
        regions = new Region[limit];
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

    /** Reads an array of {@code struct ibv_sge}. Empty elements are left out, whatever their keys. */
    void read(long list, int elements, boolean isWritten) throws LocalError {
        count = 0;
        bytes = 0;
        for (long element = list; element < list + elements * Sge.BYTES; element += Sge.BYTES) {
            long length = lengthOf(element);
            if (length > 0) {
                add(Sge.LKEY.get(element), Sge.ADDR.get(element), length, isWritten);
            }
        }
    }

    private void add(int key, long address, long length, boolean isWritten) throws LocalError {
        Registration found = find(key).registration;
        long offset = found.offsetOf(address, length);
        if (!found.pd().equals(pd)) {
            throw protectionError("its region is in another protection domain");
        }
        if (offset < 0) {
            throw protectionError(String.format(
                    "its %d bytes at 0x%x lie outside its region of %d at 0x%x",
                    length, address, found.region().length(), found.iova()));
        }
        if (isWritten && !found.allows(IBV_ACCESS_LOCAL_WRITE)) {
            throw protectionError("its region lacks IBV_ACCESS_LOCAL_WRITE");
        }
        regions[count] = found.region();
        offsets[count] = offset;
        lengths[count++] = length;
        bytes += length;
    }

    private IbvMr find(int key) throws LocalError {
        IbvMr mr = recent;
        if (mr == null || mr.key != key || mr.isDestroyed) {
            if (!(pd.adapter.keys.find(key) instanceof IbvMr other && other.key == key)) {
                throw protectionError("its lkey is not that of a registered region");
            }
            recent = mr = other;
        }
        return mr;
    }

    private static LocalError protectionError(String reason) {
        return new LocalError(Status.LOCAL_PROTECTION_ERROR, reason);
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
