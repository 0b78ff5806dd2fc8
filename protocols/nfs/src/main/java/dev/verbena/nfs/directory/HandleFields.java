package dev.verbena.nfs.directory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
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
                    ByteBuffer handle = kernelHandle(file);
                    yield handle == null
                            ? OptionalLong.empty()
                            : OptionalLong.of(hash(MemorySegment.ofBuffer(handle.position(Long.BYTES))
                                    .toArray(JAVA_BYTE)));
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
            ByteBuffer handle = kernelHandle(file);
            return handle == null ? -1 : handle.getInt(Integer.BYTES);
        }

        boolean endsInZeroGeneration(OpenDescriptor file) {
            ByteBuffer handle = kernelHandle(file);
            return handle != null && handle.getInt(handle.limit() - Integer.BYTES) == 0;
        }

        /** Returns the {@code struct file_handle}, which is its length, its type and its bytes, or null. */
        private @Nullable ByteBuffer kernelHandle(OpenDescriptor file) {
            int flags = OpenDescriptor.AT_EMPTY_PATH | (this == KERNEL_ID ? AT_HANDLE_FID : 0);
            ByteBuffer handle = ByteBuffer.allocate(Long.BYTES + MAX_HANDLE).order(ByteOrder.nativeOrder());
            long[] mountId = new long[1];
            long result = SystemCall.NAME_TO_HANDLE_AT.callWith(
                    file.number(), "", handle.putInt(0, MAX_HANDLE), mountId, flags);
            return result < 0 ? null : handle.limit(Long.BYTES + handle.getInt(0));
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
