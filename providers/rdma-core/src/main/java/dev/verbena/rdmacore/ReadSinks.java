package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.IBV_ACCESS_LOCAL_WRITE;
import static dev.verbena.rdmacore.Constants.IBV_ACCESS_REMOTE_WRITE;

import dev.verbena.RdmaException;
import dev.verbena.rdmacore.Verbs.Mr;
import java.util.ArrayDeque;

/**
 * The registrations that the outstanding Reads of one send queue land in, on an iWARP adapter. Thread-safe.
 *
 * <p>There the data of a Read arrives like a Write, under a key that the Read Request tells the peer (RFC 5040, 5.2). So each
 * segment is registered by itself, and deregistered before its Read is reported. User space has no fast registration, which is how
 * the kernel does the same.
 */
final class ReadSinks {
    private final NativeDomain domain;

    /** In the order of posting, and at most one for each segment of the send queue. */
    private final ArrayDeque<Sink> open = new ArrayDeque<>(0);

    ReadSinks(NativeDomain domain) {
        this.domain = domain;
    }

    /** Returns the key for a segment of the Read with this sequence number. */
    int register(long sequence, long address, long length) throws RdmaException {
        Handle registration = domain.registerRange(address, length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
        int key = Mr.LKEY.get(registration.address);
        synchronized (this) {
            open.add(new Sink(sequence, registration));
        }
        return key;
    }

    /** Deregisters the sinks of the Reads up to this sequence number. */
    synchronized void releaseThrough(long sequence) {
        while (!open.isEmpty() && open.getFirst().sequence <= sequence) {
            open.removeFirst().registration.release();
        }
    }

    private record Sink(long sequence, Handle registration) {}
}
