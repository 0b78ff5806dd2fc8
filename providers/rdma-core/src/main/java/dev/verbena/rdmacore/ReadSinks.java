package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_WRITE;

import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mr;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The registrations that the outstanding Reads of one send queue land in, on an iWARP adapter. Thread-safe.
 *
 * <p>There the data of a Read arrives like a Write, under a key that the Read Request tells the peer (RFC 5040, 5.2). So each
 * segment is registered by itself, and deregistered before its Read is reported. User space has no fast registration, which is how
 * the kernel does the same.
 *
 * <p>The key is valid for every peer of the domain. A window of type 2 would tie it to the queue pair, but cxgb4 has no windows, and
 * irdma advertises none of that type. So these adapters lack {@code PROTECTED_READ_SINKS}, and the layers above keep peers apart.
 */
final class ReadSinks {
    private static final int ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

    private final NativeDomain domain;
    private final MemorySegment register;
    private final MemorySegment deregister;

    // A ring in the order of posting. It grows to at most one entry for each segment of the send queue, and then
    // allocates no more.
    private long[] sequences = new long[1];
    private long[] registrations = new long[1];
    private int head;
    private int size;

    ReadSinks(NativeDomain domain) {
        this.domain = domain;
        register = domain.device.libraries.function(Symbol.IBV_REG_MR);
        deregister = domain.device.libraries.function(Symbol.IBV_DEREG_MR);
    }

    /** Returns the key for a segment of the Read with this sequence number. */
    int register(long sequence, long address, long length) throws RdmaException {
        long registration = Downcalls.fastPointer(register, domain.handle.address, address, length, ACCESS);
        if (registration == 0) {
            // Only the slow call learns why.
            registration = domain.registerUnowned(address, length, address, ACCESS);
        }
        int key = Mr.LKEY.get(registration);
        add(sequence, registration);
        return key;
    }

    private synchronized void add(long sequence, long registration) {
        if (size == sequences.length) {
            sequences = doubled(sequences);
            registrations = doubled(registrations);
        }
        int index = (head + size++) % sequences.length;
        sequences[index] = sequence;
        registrations[index] = registration;
    }

    /** Repeats a full ring, so that its entries follow one another from the head. */
    private static long[] doubled(long[] ring) {
        long[] twice = Arrays.copyOf(ring, 2 * ring.length);
        System.arraycopy(ring, 0, twice, ring.length, ring.length);
        return twice;
    }

    /** Deregisters the sinks of the Reads up to this sequence number. */
    synchronized void releaseThrough(long sequence) {
        for (; size > 0 && sequences[head] <= sequence; size--) {
            Downcalls.fast(deregister, registrations[head], 0, 0);
            head = (head + 1) % sequences.length;
        }
    }
}
