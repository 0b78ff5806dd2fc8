package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.common.SystemCall;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;

/**
 * Checks, cheaply enough for each write, that a path still leads to an open file. Thread-safe.
 *
 * <p>The JDK always asks for the file's times too. Since Linux 6.13 that makes the next write update them, and dirty the inode.
 */
final class PathProbe {
    private static final int AT_FDCWD = -100;
    private static final int AT_EMPTY_PATH = 0x1000;
    private static final int LINKS_INODE_AND_SIZE = 0x4 | 0x100 | 0x200;

    // The places in struct statx.
    private static final int LINKS_AT = 16;
    private static final int INODE_AT = 32;
    private static final int SIZE_AT = 40;
    private static final int DEVICE_AT = 136;

    private static final ThreadLocal<MemorySegment> STATX =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(256, Long.BYTES));

    private final MemorySegment path;
    private final boolean isKnown;
    private final long inode;
    private final long device;

    PathProbe(Path file, long descriptor) {
        byte[] name = SystemCall.bytesOf(file);
        path = Arena.ofAuto().allocate(name.length + 1L).copyFrom(MemorySegment.ofArray(name));
        MemorySegment status = STATX.get();
        isKnown = SystemCall.STATX.call(
                        descriptor, path.asSlice(name.length), AT_EMPTY_PATH, LINKS_INODE_AND_SIZE, status.address())
                == 0;
        inode = status.get(JAVA_LONG, INODE_AT);
        device = status.get(JAVA_LONG, DEVICE_AT);
    }

    /** Returns the file's size, or -1 if it may not be in place. */
    long sizeIfInPlace() {
        MemorySegment status = STATX.get();
        boolean isInPlace = isKnown
                && SystemCall.STATX.call(AT_FDCWD, path, 0, LINKS_INODE_AND_SIZE, status.address()) == 0
                && status.get(JAVA_LONG, INODE_AT) == inode
                && status.get(JAVA_LONG, DEVICE_AT) == device
                && status.get(JAVA_INT, LINKS_AT) != 0;
        return isInPlace ? status.get(JAVA_LONG, SIZE_AT) : -1;
    }
}
