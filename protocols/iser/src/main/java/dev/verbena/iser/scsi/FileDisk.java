package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNullElse;

import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.Linux;
import dev.verbena.common.LocalUser;
import dev.verbena.common.LockGuard;
import dev.verbena.common.Log;
import dev.verbena.common.SystemCall;
import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.StampedLock;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** A file or a block device of this machine. Thread-safe. */
public final class FileDisk implements Disk {
    private static final int O_RDONLY = 0;
    private static final int O_RDWR = 2;
    private static final int RWF_NOWAIT = 8;
    private static final int SEEK_DATA = 3;
    private static final int SEEK_HOLE = 4;
    private static final int ENXIO = 6;
    private static final int O_EXCL = 0x80;
    private static final int PUNCH_HOLE_AND_KEEP_SIZE = 3;
    private static final int ENOSPC = 28;

    /** Closing any channel to a file drops this process's lock on it, so a second one must never be opened. */
    private static final Set<Object> IN_USE = ConcurrentHashMap.newKeySet();

    private static final ThreadLocal<MemorySegment> VECTOR =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(JAVA_LONG, 2));

    /** As it was given. */
    public final Path path;

    public final Path realPath;

    private final Closer closer = new Closer();
    private final FileChannel channel;
    private volatile long size;
    private final int blockSize;
    private final boolean readOnly;

    /** Null for a block device. */
    private final @Nullable BackingFile backing;

    /** Held for reading while the descriptor is in use, and during a write, which must not outlast the file's lock. */
    private final StampedLock closing = new StampedLock();

    /** A second one, for what the JDK cannot do, or -1. */
    private long descriptor = -1;

    private @Nullable FileLock lock;

    /** The value of its {@link DiskAttribute}, which is read before the file is locked. */
    private byte[] attribute = new byte[0];

    /** Cleared on a file system that cannot promise not to wait. */
    private volatile boolean readsWithoutWaiting = true;

    /** The system reports a failed write-back once, and then drops the data. So no later flush can vouch for it. */
    private @Nullable IOException lostWrites;

    public FileDisk(Path path, int blockSize, boolean readOnly) throws IOException {
        this.path = path;
        this.blockSize = BlockCommands.requireBlockSize(blockSize);
        this.readOnly = readOnly;
        try {
            BasicFileAttributes file = Files.readAttributes(path, BasicFileAttributes.class);
            if (!file.isRegularFile() && !isBlockDevice(path, file)) {
                throw new IOException("it is neither a file nor a block device");
            }
            realPath = path.toRealPath();
            channel = open(requireNonNullElse(file.fileKey(), realPath), file.isRegularFile());
            lock();
            size = channel.size();
            if (size == 0 || size % blockSize != 0) {
                throw new IOException("its " + size + " bytes are not one or more whole blocks of " + blockSize
                        + "; size it as in 'truncate -s 1G' or 'truncate -s %" + blockSize + "'");
            }
            backing = file.isRegularFile() ? new BackingFile(path, file.fileKey(), size) : null;
            if (SystemCall.obstacle() == null) {
                openDescriptor(file.isOther() && !readOnly);
            }
        } catch (IOException e) {
            closer.close();
            throw new IOException("cannot serve " + path + ": " + Failures.describe(e), e);
        }
    }

    private static boolean isBlockDevice(Path path, BasicFileAttributes file) throws IOException {
        return file.isOther()
                && path.getFileSystem().supportedFileAttributeViews().contains("unix")
                && ((int) Files.getAttribute(path, "unix:mode") & 0170000) == 0060000;
    }

    private FileChannel open(Object key, boolean isRegular) throws IOException {
        if (!IN_USE.add(key)) {
            throw new IOException("this program serves it already");
        }
        closer.add(() -> IN_USE.remove(key));
        if (isRegular) {
            attribute = DiskAttribute.read(path);
        }
        return closer.add(
                readOnly
                        ? FileChannel.open(path)
                        : FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE));
    }

    private void lock() throws IOException {
        if (lock != null) {
            lock.release();
        }
        lock = channel.tryLock(0, Long.MAX_VALUE, readOnly);
        if (lock == null) {
            throw new IOException("another target or program has locked it; stop that one first");
        }
    }

    private void openDescriptor(boolean exclusive) throws IOException {
        int flags = (readOnly ? O_RDONLY : O_RDWR) | Linux.O_CLOEXEC | (exclusive ? O_EXCL : 0);
        descriptor = SystemCall.OPENAT.callWith(Linux.AT_FDCWD, SystemCall.bytesOf(path), flags);
        String shortage = SystemCall.shortageOf((int) -descriptor);
        if (shortage != null) {
            throw new IOException(shortage);
        }
        if (descriptor == -Linux.EBUSY) {
            throw new IOException("it is mounted, or another target has it");
        }
        if (backing != null && descriptor >= 0) {
            backing.mark(descriptor);
        }
    }

    public boolean isRegularFile() {
        return backing != null;
    }

    /** Throws unless {@link #realPath} still leads to the file that is open. */
    public void requireInPlace() throws IOException {
        requireIntact(0);
    }

    /** Also throws if the file has been cut short of a point. */
    void requireIntact(long end) throws IOException {
        if (backing != null) {
            backing.check(end);
        }
    }

    /** Judges the file that is open, since a user who may write a directory of its path can put another under its name for a moment. */
    public boolean mayBeOpenedBy(LocalUser user, int rights) throws IOException {
        requireInPlace();
        try (LockGuard _ = LockGuard.lock(closing.asReadLock())) {
            return user.mayOpen(Path.of("/proc/self/fd/" + descriptor), rights);
        }
    }

    public synchronized byte[] attribute() {
        return attribute.clone();
    }

    /** Stores the {@link DiskAttribute} durably, where the system lets it. A read-only image is left as it is. */
    public synchronized void setAttribute(byte[] value) throws IOException {
        if (readOnly || backing == null || Arrays.equals(value, attribute)) {
            return;
        }
        boolean written = DiskAttribute.write(realPath, value);
        try {
            lock();
            if (written) {
                attribute = value.clone();
                force(true);
            }
        } catch (IOException e) {
            throw new IOException("cannot serve " + path + ": " + Failures.describe(e), e);
        }
    }

    @Override
    public long size() {
        return size;
    }

    /** Takes on the whole blocks by which the file or the device has grown. It may block. One thread at a time calls it. */
    void followGrowth() throws IOException {
        try (LockGuard _ = LockGuard.lock(closing.asReadLock())) {
            long found = channel.size() / blockSize * blockSize;
            if (found > size && (backing == null || backing.growTo(found))) {
                size = found;
            }
        }
    }

    @Override
    public int blockSize() {
        return blockSize;
    }

    @Override
    public boolean isReadOnly() {
        return readOnly;
    }

    @Override
    public void read(long offset, MemorySegment target) throws IOException {
        Objects.checkFromIndexSize(offset, target.byteSize(), size);
        if (backing != null) {
            backing.checkRead(offset + target.byteSize());
        }
        for (ByteBuffer into = target.asByteBuffer(); into.hasRemaining(); ) {
            if (channel.read(into, offset + into.position()) < 0) {
                throw backing == null
                        ? new EOFException(path + " has been cut short")
                        : backing.onEndOfFile(channel.size());
            }
        }

        if (backing != null) {
            backing.confirmRead(offset + target.byteSize());
        }
    }

    /** Fills native memory if the system has all the bytes in its cache, and returns whether it has. It never blocks, so a task may call it. */
    boolean readIfCached(long offset, MemorySegment target) {
        long stamp = closing.tryReadLock();
        if (stamp == 0) {
            return false;
        }
        try {
            if (descriptor < 0 || !readsWithoutWaiting || (backing != null && backing.isLookDue())) {
                return false;
            }
            MemorySegment vector = VECTOR.get();
            vector.setAtIndex(JAVA_LONG, 0, target.address());
            vector.setAtIndex(JAVA_LONG, 1, target.byteSize());
            long result = SystemCall.PREADV2.call(descriptor, vector, 1, offset, 0, RWF_NOWAIT);
            if (result < 0 && result != -Linux.EAGAIN) {
                readsWithoutWaiting = false;
            }
            return result == target.byteSize() && (backing == null || backing.confirmsCachedRead(offset + result));
        } finally {
            closing.unlockRead(stamp);
        }
    }

    /** Returns where the first data from an offset on lies, or the size if there is none. Without means to tell, all is data. */
    long nextData(long offset) throws IOException {
        long found = seek(offset, SEEK_DATA);
        // What was cut off would look like a hole.
        requireIntact(size);
        return found == -ENXIO ? size : found < 0 ? offset : Math.min(found, size);
    }

    /** Returns where the first hole from an offset on lies, or the size if there is none. */
    long nextHole(long offset) {
        long found = seek(offset, SEEK_HOLE);
        return found < 0 ? size : Math.min(found, size);
    }

    private long seek(long offset, int whence) {
        return backing == null ? -1 : call(open -> SystemCall.LSEEK.call(open, offset, whence));
    }

    /** Makes a system call on the descriptor, or returns -1 if there is none. */
    private long call(LongUnaryOperator call) {
        try (LockGuard _ = LockGuard.lock(closing.asReadLock())) {
            return descriptor < 0 ? -1 : call.applyAsLong(descriptor);
        }
    }

    @Override
    public void write(long offset, MemorySegment source) throws IOException {
        Objects.checkFromIndexSize(offset, source.byteSize(), size);
        Sense.WRITE_PROTECTED.when(readOnly);
        requireIntact(size);
        long stamp = closing.readLock();
        try {
            for (ByteBuffer from = source.asByteBuffer(); from.hasRemaining(); ) {
                channel.write(from, offset + from.position());
            }
        } catch (IOException e) {
            throw explain(e);
        } finally {
            closing.unlockRead(stamp);
        }
    }

    /** The JDK has only the system's words for it. */
    private IOException explain(IOException failure) {
        if (String.valueOf(failure.getMessage()).matches("(?i).*(no space|quota).*")) {
            Log.warn("cannot write to " + path + ": " + failure.getMessage());
            return ScsiException.noSpace();
        }
        return failure;
    }

    /** One at a time, since of two that overlap only one would hear of a failure. */
    @Override
    public synchronized void flush() throws IOException {
        force(false);
        requireIntact(size);
    }

    private void force(boolean withAttributes) throws IOException {
        if (lostWrites == null) {
            try {
                channel.force(withAttributes);
            } catch (IOException e) {
                lostWrites = explain(e);
            }
        }
        if (lostWrites != null) {
            throw lostWrites;
        }
    }

    @Override
    public void discard(long offset, long length) throws IOException {
        Objects.checkFromIndexSize(offset, length, size);
        requireIntact(size);
        long result = call(open -> SystemCall.FALLOCATE.call(open, PUNCH_HOLE_AND_KEEP_SIZE, offset, length, 0));
        Sense.NO_SPACE.when(result == -ENOSPC);
        if (result < 0) {
            Disk.super.discard(offset, length);
        }
    }

    @Override
    public void close() {
        long stamp = closing.writeLock();
        if (backing != null) {
            backing.unmark();
        }
        if (descriptor >= 0) {
            SystemCall.CLOSE.call(descriptor);
            descriptor = -1;
        }
        closer.close();
        closing.unlockWrite(stamp);
    }
}
