package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;

import dev.verbena.rdmacore.ffi.VerbsStructs.SendWr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Sge;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A copy of a {@code struct ibv_send_wr}, its elements and its inline data, all of which a program may reuse once its post returns. */
final class SavedSend implements AutoCloseable {
    private final Arena arena = Arena.ofShared();

    /** Where the copy is, until it is closed. */
    final long address;

    SavedSend(long wr, int elements, boolean isInline) {
        address = copy(wr, SendWr.BYTES);
        long list = copy(SendWr.SG_LIST.get(wr), elements * Sge.BYTES);
        SendWr.SG_LIST.set(address, list);
        for (int index = 0; isInline && index < elements; index++) {
            long element = list + index * Sge.BYTES;
            Sge.ADDR.set(element, copy(Sge.ADDR.get(element), ScatterGatherList.lengthOf(element)));
        }
    }

    private long copy(long from, long bytes) {
        MemorySegment copy = arena.allocate(bytes, Long.BYTES);
        if (bytes > 0) {
            MemorySegment.copy(MEMORY, from, copy, 0, bytes);
        }
        return copy.address();
    }

    @Override
    public void close() {
        arena.close();
    }
}
