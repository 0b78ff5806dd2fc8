package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.util.Objects.requireNonNull;

import dev.verbena.rdmacore.ffi.VerbsStructs.CompChannel;
import dev.verbena.rdmacore.ffi.VerbsStructs.Cq;

/** A completion channel. */
final class IbvCompChannel extends IbvObject {
    final EventFile events;

    /** Takes the descriptor over, unless it throws. */
    IbvCompChannel(IbvContext context, long address, int descriptor) throws Refusal {
        super(context, address);
        events = new EventFile(descriptor);
        CompChannel.FD.set(address, descriptor);
    }

    void countQueues(int change) {
        CompChannel.REFCNT.set(address, CompChannel.REFCNT.get(address) + change);
    }

    void getEvent(long cqOut, long cqContextOut) throws Refusal {
        long cq = requireNonNull(events.take().source()).address;
        MEMORY.set(JAVA_LONG_UNALIGNED, cqOut, cq);
        MEMORY.set(JAVA_LONG_UNALIGNED, cqContextOut, Cq.CQ_CONTEXT.get(cq));
    }

    @Override
    void release() {
        CompChannel.FD.set(address, -1);
        events.close();
    }

    @Override
    public String toString() {
        return "completion channel";
    }
}
