package dev.verbena.roce.rc;

import dev.verbena.Access;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;

/** Executes a peer's atomics, and keeps the latest results by PSN, because a duplicate request must not execute twice. */
final class AtomicExecutor {
    private long[] psns = {};
    private long[] results = {};
    private long executed;

    /** Returns the original value of the word, for the AtomicAckETH. */
    long execute(SoftQueuePair queuePair, Packet request, long psn) throws ResponderException {
        long address = request.virtualAddress();
        if (address % Long.BYTES != 0) {
            throw ResponderException.invalidRequest("the address of the peer's atomic is not a multiple of 8");
        }
        SoftGrant grant = ResponderException.requireGrant(queuePair, request, Access.REMOTE_ATOMIC, Long.BYTES);
        if (!grant.isAligned(address)) {
            throw ResponderException.invalidRequest("the word of the peer's atomic is not aligned in memory");
        }
        boolean adds = request.opcode() == BthOpcode.FETCH_AND_ADD;
        long original;
        do {
            original = grant.getWord(address);
        } while ((adds || original == request.compareData())
                && !grant.compareAndSetWord(address, original, (adds ? original : 0) + request.swapOrAddData()));
        if (executed == 0) {
            psns = new long[PortDevice.MAX_READ_DEPTH];
            results = new long[PortDevice.MAX_READ_DEPTH];
        }
        int slot = (int) (executed++ % psns.length);
        psns[slot] = psn;
        results[slot] = original;
        return original;
    }

    boolean hasResult(long psn) {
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
