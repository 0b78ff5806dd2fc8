package dev.verbena.sdp.stream;

import java.nio.ByteBuffer;

/** The unread bytes of a receive slot or of the overflow buffer. In a slot they start as a whole message. */
final class Chunk {
    static final int NO_SLOT = -1;

    final int slot;

    /** Accessed by index alone. */
    ByteBuffer memory;

    // Indexes of the memory. Bytes may be added up to the limit.
    int start;
    int end;
    int limit;

    Chunk(int slot, ByteBuffer memory) {
        this.slot = slot;
        this.memory = memory;
        limit = memory.capacity();
    }

    int length() {
        return end - start;
    }

    int room() {
        return limit - end;
    }
}
