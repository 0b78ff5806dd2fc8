package dev.verbena.nfs.directory;

import static dev.verbena.nfs.files.Statuses.failIf;
import static dev.verbena.nfs.files.Statuses.requireType;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The part of a {@link DirectoryNode} that reads, writes and syncs its contents.
 *
 * <p>Linux reports a failed write-back to each descriptor that was open at the time, but to a later one only if nobody
 * has seen the error yet. So the descriptor of the first write stays open, and the sync goes through it.
 */
abstract class FileData implements Node {
    final DirectoryVolume volume;
    final OpenDescriptor file;
    final FileType type;
    private @Nullable OpenDescriptor writer;

    FileData(DirectoryVolume volume, OpenDescriptor file, FileType type) {
        this.volume = volume;
        this.file = file;
        this.type = type;
    }

    /** Opens the contents if the file has this type. Opening a device or a pipe would have effects of its own. */
    OpenDescriptor open(FileType needed, int access) throws NfsException {
        requireType(type, needed);
        return volume.ownership.reopen(file, access);
    }

    @Override
    public long read(long offset, MemorySegment target) throws NfsException {
        if (target.isReadOnly()) {
            throw new IllegalArgumentException("the target is read-only");
        }
        if (!target.isNative()) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment copy = arena.allocate(target.byteSize());
                long count = read(offset, copy);
                target.copyFrom(copy.asSlice(0, count));
                return count;
            }
        }
        try (OpenDescriptor reader = open(FileType.REGULAR, OpenDescriptor.READ_ONLY)) {
            return transfer(SystemCall.PREAD64, reader, offset, target);
        }
    }

    @Override
    public void write(long offset, MemorySegment source) throws NfsException {
        if (writer == null) {
            writer = open(FileType.REGULAR, OpenDescriptor.WRITE_ONLY);
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment data = source.isNative()
                    ? source
                    : arena.allocate(source.byteSize()).copyFrom(source);
            failIf(transfer(SystemCall.PWRITE64, writer, offset, data) < data.byteSize(), NfsStatus.NO_SPACE);
        }
    }

    private static long transfer(SystemCall call, OpenDescriptor open, long offset, MemorySegment data)
            throws NfsException {
        long done = 0;
        for (long count = 1; count > 0 && done < data.byteSize(); done += count) {
            count = Errno.check(call.call(open.number(), data.asSlice(done), data.byteSize() - done, offset + done, 0));
        }
        return done;
    }

    /** Linux cannot sync a link or a special file. It becomes durable with its directory. */
    @Override
    public void flush() throws NfsException {
        if (writer != null) {
            sync(SystemCall.FSYNC, writer);
        } else if (type == FileType.REGULAR || type == FileType.DIRECTORY) {
            try (OpenDescriptor reader = open(type, OpenDescriptor.READ_ONLY)) {
                sync(SystemCall.FSYNC, reader);
            } catch (NfsException e) {
                if (e.status() != NfsStatus.ACCESS_DENIED) {
                    throw e;
                }
                syncUnreadable();
            }
        }
    }

    /** A directory that the server may write to but not read can only be synced with its whole file system. */
    private void syncUnreadable() throws NfsException {
        boolean regular = type == FileType.REGULAR;
        try (OpenDescriptor open =
                regular ? open(type, OpenDescriptor.WRITE_ONLY) : volume.tree.root.reopen(OpenDescriptor.READ_ONLY)) {
            sync(regular ? SystemCall.FSYNC : SystemCall.SYNCFS, open);
        }
    }

    /** Any error of a sync may mean lost data, so none may pass for a refusal or for "try again". */
    private static void sync(SystemCall call, OpenDescriptor open) throws NfsException {
        int error = (int) -call.call(open.number());
        if (error > 0) {
            NfsStatus status = Errno.statusOf(error);
            boolean full = status == NfsStatus.NO_SPACE || status == NfsStatus.QUOTA_EXCEEDED;
            throw new NfsException(full ? status : NfsStatus.IO_ERROR, "error " + error);
        }
    }

    @Override
    public void close() {
        if (writer != null) {
            writer.close();
        }
        file.close();
    }
}
