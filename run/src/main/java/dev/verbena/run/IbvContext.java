package dev.verbena.run;

import dev.verbena.rdmacore.ffi.VerbsStructs.AsyncEvent;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/** What one {@code ibv_open_device} has been used for. The structure itself belongs to the C half. */
final class IbvContext {
    final Adapter adapter;
    final long address;
    final EventFile events;

    /** Guarded by the {@link Adapter}. */
    final SequencedSet<IbvObject> objects = new LinkedHashSet<>();

    IbvContext(Adapter adapter, long address) {
        this.adapter = adapter;
        this.address = address;
        events = new EventFile(Context.ASYNC_FD.get(address));
    }

    /** As the kernel would, this destroys what the program has left. */
    void close() {
        events.stop();
        while (!objects.isEmpty()) {
            objects.getLast().destroyWithUsers();
        }
    }

    void getAsyncEvent(long out) throws Refusal {
        EventFile.Entry event = events.take();
        // Without an object, the element is the number of the port.
        AsyncEvent.ELEMENT.set(out, event.source() == null ? 1 : event.source().address);
        AsyncEvent.EVENT_TYPE.set(out, event.type());
    }
}
