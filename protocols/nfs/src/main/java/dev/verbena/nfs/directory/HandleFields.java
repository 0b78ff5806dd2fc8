package dev.verbena.nfs.directory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * What a handle holds. Clients keep handles across restarts and upgrades, so this format must always open.
 *
 * <pre>
 * 0 format, 1   1 source of the generation   2 two zeros   4 the export's tag   8 inode   16 generation
 * </pre>
 *
 * @param generation tells a file from earlier ones that had its inode number
 */
record HandleFields(Source source, int export, long inode, long generation) {
    static final byte FORMAT = 1;
    static final int BYTES = 24;

    static HandleFields decode(FileHandle handle) throws NfsException {
        ByteBuffer in = ByteBuffer.wrap(handle.toBytes());
        if (in.remaining() == BYTES && in.get(0) == FORMAT && in.getShort(2) == 0) {
            for (Source source : Source.values()) {
                if (source.code == in.get(1)) {
                    return new HandleFields(source, in.getInt(4), in.getLong(8), in.getLong(16));
                }
            }
        }
        throw new NfsException(NfsStatus.BAD_HANDLE);
    }

    FileHandle encode() {
        return FileHandle.fromBytes(ByteBuffer.allocate(BYTES)
                .put(FORMAT)
                .put(source.code)
                .putShort((short) 0)
                .putInt(export)
                .putLong(inode)
                .putLong(generation)
                .array());
    }

    /** Where a generation comes from, the best first. */
    enum Source {
        /** The kernel's own handle, which any user may ask for, though only root may open it. */
        KERNEL_HANDLE(1),
        /** The weaker kind that overlayfs gives since Linux 6.6. */
        KERNEL_ID(2),
        BIRTH_TIME(3),
        NONE(4);

        private static final int AT_HANDLE_FID = 0x200;
        private static final int MAX_HANDLE = 128;
        private static final long FNV_OFFSET = 0xCBF29CE484222325L;
        private static final long FNV_PRIME = 0x100000001B3L;

        private final byte code;

        Source(int code) {
            this.code = (byte) code;
        }

        static Source bestFor(OpenDescriptor file, Stat stat) {
            return Arrays.stream(values())
                    .filter(source -> source.generationOf(file, stat).isPresent())
                    .findFirst()
                    .orElseThrow();
        }

        OptionalLong generationOf(OpenDescriptor file, Stat stat) {
            return switch (this) {
                case KERNEL_HANDLE, KERNEL_ID -> {
                    MemorySegment handle = kernelHandle(file);
                    yield handle == null
                            ? OptionalLong.empty()
                            : OptionalLong.of(hash(handle.asSlice(Long.BYTES).toArray(JAVA_BYTE)));
                }
                case BIRTH_TIME ->
                    stat.born().stream()
                            .mapToLong(time -> time.getEpochSecond() << 30 | time.getNano())
                            .findAny();
                case NONE -> OptionalLong.of(0);
            };
        }

        /** Returns the type of the kernel's handle for a file, or -1 if it has none. */
        int typeOfHandle(OpenDescriptor file) {
            MemorySegment handle = kernelHandle(file);
            return handle == null ? -1 : handle.get(JAVA_INT_UNALIGNED, Integer.BYTES);
        }

        boolean endsInZeroGeneration(OpenDescriptor file) {
            MemorySegment handle = kernelHandle(file);
            return handle != null && handle.get(JAVA_INT_UNALIGNED, handle.byteSize() - Integer.BYTES) == 0;
        }

        /** Returns a copy of the {@code struct file_handle}, or null. */
        private @Nullable MemorySegment kernelHandle(OpenDescriptor file) {
            int flags = this == KERNEL_ID ? AT_HANDLE_FID : 0;
            try (Arena arena = Arena.ofConfined()) {
                // The handle's length, type and bytes, then the mount's ID, and a zero as the empty path.
                MemorySegment handle = arena.allocate(Long.BYTES + MAX_HANDLE + Long.BYTES, Long.BYTES);
                handle.set(JAVA_INT, 0, MAX_HANDLE);
                long mount = handle.address() + Long.BYTES + MAX_HANDLE;
                if (SystemCall.NAME_TO_HANDLE_AT.call(
                                file.number(),
                                mount + Integer.BYTES,
                                handle.address(),
                                mount,
                                flags | OpenDescriptor.AT_EMPTY_PATH)
                        < 0) {
                    return null;
                }
                return MemorySegment.ofArray(
                        handle.asSlice(0, Long.BYTES + handle.get(JAVA_INT, 0)).toArray(JAVA_BYTE));
            }
        }

        /** FNV-1a. */
        static long hash(byte[] bytes) {
            long hash = FNV_OFFSET;
            for (byte one : bytes) {
                hash = (hash ^ Byte.toUnsignedInt(one)) * FNV_PRIME;
            }
            return hash;
        }
    }
}
