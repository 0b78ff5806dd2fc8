package dev.verbena.roce;

import dev.verbena.Access;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;

/** Carries out a peer's atomics, and keeps the latest results: a repeated request must not run twice. */
final class Atomics {
    private long[] psns = {};
    private long[] results = {};
    private long executed;

    /** Returns the word's former value. */
    long execute(SoftQueuePair queuePair, Packet request, long psn) throws Violation {
        long address = request.address();
        if (address % Long.BYTES != 0) {
            throw Violation.invalid("the address of the peer's atomic is not a multiple of 8");
        }
        SoftGrant grant = Violation.requireGrant(queuePair, request, Access.REMOTE_ATOMIC, Long.BYTES);
        boolean adds = request.operation() == Operation.FETCH_AND_ADD;
        long former;
        do {
            former = grant.getWord(address);
        } while ((adds || former == request.expected())
                && !grant.compareAndSetWord(address, former, (adds ? former : 0) + request.operand()));
        if (executed == 0) {
            psns = new long[RoceDevice.MAX_READ_DEPTH];
            results = new long[RoceDevice.MAX_READ_DEPTH];
        }
        int slot = (int) (executed++ % psns.length);
        psns[slot] = psn;
        results[slot] = former;
        return former;
    }

    boolean knows(long psn) {
        return slotOf(psn) >= 0;
    }

    long resultOf(long psn) {
        return results[slotOf(psn)];
    }

    private int slotOf(long psn) {
        int slot = (int) Math.min(executed, psns.length) - 1;
        while (slot >= 0 && psns[slot] != psn) {
            slot--;
        }
        return slot;
    }
}
