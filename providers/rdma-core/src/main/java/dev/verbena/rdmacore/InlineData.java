package dev.verbena.rdmacore;

import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mr;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A native copy of each inline request's bytes. If the adapter takes as much in the request itself, the driver copies them once
 * more. If not, they are sent from here, as from any region.
 */
final class InlineData {
    final int size;
    int key;
    private final MemorySegment memory;
    private @Nullable NativeHandle registration;

    InlineData(int depth, int size) {
        this.size = size;
        memory = Arena.ofAuto().allocate(Math.max(1, (long) depth * size), Long.BYTES);
    }

    void register(NativeDomain domain) throws RdmaException {
        if (registration == null) {
            registration = domain.registerRange(memory.address(), memory.byteSize(), 0);
            key = Mr.LKEY.get(registration.address);
        }
    }

    boolean goesInRequest() {
        return registration == null;
    }

    /** Returns the address of the copy. */
    long copy(WorkRequest request) {
        long offset = (long) request.slot() * size;
        MemorySegment.copy(request.memory(0), request.offset(0), memory, offset, request.length(0));
        return memory.address() + offset;
    }

    void close() {
        if (registration != null) {
            registration.close();
        }
    }
}
