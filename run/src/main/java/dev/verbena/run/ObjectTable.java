package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EBADF;
import static dev.verbena.rdmacore.ffi.Constants.EINVAL;
import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;
import static dev.verbena.rdmacore.ffi.Constants.EOPNOTSUPP;
import static java.util.Objects.requireNonNull;

import dev.verbena.RdmaException;
import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.Mistake;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The objects of one kind, by the addresses of their C structures. It never reads through an address, so any that a program passes is safe to look up. Any
 * thread may look up, and the rest needs the lock of the {@link Adapter}.
 *
 * <p>A destroyed object's structure stays as it was for a while. The header's inline functions thus still find the library, which refuses the call.
 */
final class ObjectTable<T extends IbvObject> {
    /** So many objects are destroyed before the first one's address is used again. */
    private static final int QUARANTINE = 64;

    private static final String DESTROY_LAST = "destroy it once, after its last use on any thread";

    private final String kind;
    private final MemorySegment structures;
    private final int shift;
    private final int limit;
    private final ArrayDeque<T> quarantined = new ArrayDeque<>();
    private final ArrayDeque<Integer> free = new ArrayDeque<>();
    private volatile @Nullable T[] objects;
    private int used;

    /** {@code bytes} is a power of two. */
    @SuppressWarnings("unchecked")
    ObjectTable(String kind, Space space, int limit, int bytes) {
        this.kind = kind;
        this.limit = limit;
        structures = space.take((long) (limit + QUARANTINE) * bytes);
        shift = Integer.numberOfTrailingZeros(bytes);
        objects = (@Nullable T[]) new IbvObject[QUARANTINE];
    }

    T get(long address) throws Refusal {
        T object = getEvenIfDestroyed(address);
        if (object.isDestroyed) {
            throw new Refusal(
                    EINVAL,
                    new Mistake(Check.DESTROYED, "the " + kind + " is used after it was destroyed", DESTROY_LAST)
                            .with("created", object.createdAt)
                            .with("destroyed", object.destroyedAt));
        }
        return object;
    }

    /**
     * For a channel, whose descriptor is closed with it.
     *
     * @param wasOpen whether this call has read the descriptor, and so began before the channel was destroyed, which is no mistake
     */
    T getWaitedOn(long address, boolean wasOpen) throws Refusal {
        try {
            return get(address);
        } catch (Refusal gone) {
            throw wasOpen
                    ? Refusal.ordinary(EBADF, "the channel was destroyed during the wait")
                    : new Refusal(EBADF, requireNonNull(gone.mistake));
        }
    }

    T getEvenIfDestroyed(long address) throws Refusal {
        @Nullable T[] all = objects;
        long index = (address - structures.address()) >>> shift;
        T object = index < all.length ? all[(int) index] : null;
        if (object == null || object.address != address) {
            throw new Refusal(
                    EINVAL,
                    index < used
                            ? new Mistake(
                                    Check.DESTROYED,
                                    "the " + kind + " is used long after it was destroyed",
                                    DESTROY_LAST)
                            : new Mistake(
                                    Check.POINTER,
                                    "the " + kind
                                            + (address == 0 ? " is NULL" : " is not one that the library has created"),
                                    "pass what the creating call has returned, and check that for failure"));
        }
        return object;
    }

    /** Returns the address of a new object, for which {@code factory} gets a zeroed structure. */
    long create(Factory<T> factory) throws Refusal, RdmaException {
        if (used - free.size() - quarantined.size() == limit) {
            throw new Refusal(limit == 0 ? EOPNOTSUPP : ENOMEM, "the device has no more than " + limit + " of " + kind);
        }
        if (free.isEmpty()) {
            free.push(used++);
        }
        int index = free.getFirst();
        MemorySegment structure = structures.asSlice((long) index << shift, 1L << shift);
        T object = factory.make(structure.fill((byte) 0).address());
        free.pop();
        @Nullable T[] all = index < objects.length ? objects : Arrays.copyOf(objects, 2 * index);
        all[index] = object;
        objects = all;
        object.onCreated(() -> retire(object));
        return object.address;
    }

    private void retire(T object) {
        quarantined.addLast(object);
        if (quarantined.size() > QUARANTINE) {
            int index = (int) ((quarantined.removeFirst().address - structures.address()) >>> shift);
            objects[index] = null;
            free.push(index);
        }
    }

    interface Factory<T> {
        T make(long address) throws Refusal, RdmaException;
    }

    /** Memory that is dealt out to the tables. */
    static final class Space {
        private MemorySegment rest;

        Space(MemorySegment all) {
            rest = all;
        }

        MemorySegment take(long bytes) {
            MemorySegment taken = rest.asSlice(0, bytes);
            rest = rest.asSlice(bytes);
            return taken;
        }
    }
}
