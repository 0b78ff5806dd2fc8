package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BOOLEAN;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.rdmacore.ffi.CmStructs.EventChannel;

/** An event channel of the connection manager. Its descriptor counts the events, which wait with their IDs. */
final class CmChannel extends IbvObject {
    /** In {@code struct channel} of {@code cm/cm.h}. */
    private static final int IS_OF_SYNCHRONOUS_ID = 4;

    final EventFile events;

    /** Takes the descriptor over, unless it throws. */
    CmChannel(IbvContext context, long address, int descriptor) throws Refusal {
        super(context, address);
        events = new EventFile(descriptor);
        MEMORY.set(JAVA_LONG, address, 0);
        EventChannel.FD.set(address, descriptor);
    }

    boolean isOfSynchronousId() {
        return MEMORY.get(JAVA_BOOLEAN, address + IS_OF_SYNCHRONOUS_ID);
    }

    @Override
    void release() {
        EventChannel.FD.set(address, -1);
        events.close();
    }

    @Override
    public String toString() {
        return "event channel";
    }
}
