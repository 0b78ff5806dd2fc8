package dev.verbena.rdmacore.ffi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** A member of a C structure. Its accessors take the structure's address, and do not check it. */
public sealed interface StructMember {
    @SuppressWarnings("restricted")
    MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    long offset();

    default long size() {
        return switch (this) {
            case U8 _ -> Byte.BYTES;
            case U16 _ -> Short.BYTES;
            case U32 _ -> Integer.BYTES;
            case U64 _ -> Long.BYTES;
            case Part part -> part.size;
        };
    }

    record U8(long offset) implements StructMember {
        public int get(long structure) {
            return Byte.toUnsignedInt(MEMORY.get(JAVA_BYTE, structure + offset));
        }

        public void set(long structure, int value) {
            MEMORY.set(JAVA_BYTE, structure + offset, (byte) value);
        }
    }

    record U16(long offset) implements StructMember {
        public int get(long structure) {
            return Short.toUnsignedInt(MEMORY.get(JAVA_SHORT, structure + offset));
        }

        public void set(long structure, int value) {
            MEMORY.set(JAVA_SHORT, structure + offset, (short) value);
        }
    }

    record U32(long offset) implements StructMember {
        public int get(long structure) {
            return MEMORY.get(ValueLayout.JAVA_INT_UNALIGNED, structure + offset);
        }

        public void set(long structure, int value) {
            MEMORY.set(ValueLayout.JAVA_INT_UNALIGNED, structure + offset, value);
        }
    }

    /** A pointer too. */
    record U64(long offset) implements StructMember {
        public long get(long structure) {
            return MEMORY.get(ValueLayout.JAVA_LONG_UNALIGNED, structure + offset);
        }

        public void set(long structure, long value) {
            MEMORY.set(ValueLayout.JAVA_LONG_UNALIGNED, structure + offset, value);
        }

        /** Reads an entry of an operation table. That allocates, so a data path keeps the result. */
        public MemorySegment function(long structure) {
            return MemorySegment.ofAddress(get(structure));
        }
    }

    /** An array, or an inner structure. */
    record Part(long offset, long size) implements StructMember {
        public long address(long structure) {
            return structure + offset;
        }

        public MemorySegment in(long structure) {
            return MEMORY.asSlice(structure + offset, size);
        }
    }
}
