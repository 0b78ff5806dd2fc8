package dev.verbena.nfs.files;

import dev.verbena.common.Closer;
import dev.verbena.common.LockGuard;
import dev.verbena.common.Log;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The files that have been written to and not yet committed. One node takes all those writes to a file and is then flushed, because
 * only a descriptor that was open when a write-back failed is sure to hear of it.
 *
 * <p>A file that is idle, or the oldest once there are too many, is flushed without a COMMIT. If that fails the write verifier
 * changes, and the clients write again.
 *
 * <p>Thread-safe. A flush takes the node away from its file, so further writes go on through a new one and do not wait. The flushes
 * of one file run one at a time, so that none succeeds before an earlier failure has changed the verifier.
 */
final class UnstableWrites {
    /** Linux has written the data back after 35 s, so a flush at this age costs little. */
    static final Duration IDLE_LIMIT = Duration.ofMinutes(1);

    private final Export export;
    private final int limit;
    private final LongSupplier clock;

    /** The one that was used longest ago comes first. Guarded by this. */
    private final LinkedHashMap<FileHandle, DirtyFile> files = new LinkedHashMap<>();

    UnstableWrites(Export export, int limit, LongSupplier clock) {
        this.export = export;
        this.limit = limit;
        this.clock = clock;
    }

    void write(FileHandle handle, long offset, MemorySegment data) throws IOException {
        try (DirtyFile file = enter(handle)) {
            file.write(offset, data);
        }
    }

    /** Flushes a file, through {@code node} if it has no unstable writes. */
    void commit(Node node) throws IOException {
        try (DirtyFile file = enter(node.handle())) {
            file.flush(node);
        }
    }

    /** Lets go of a file whose data nobody can read any more. */
    void discard(FileHandle handle) {
        try (DirtyFile file = enter(handle)) {
            Optional.ofNullable(file.takeWriter()).ifPresent(Closer::closeOrWarn);
        }
    }

    /** Brings the number of files back to the limit. The caller holds no lock. */
    void flushExcess() {
        flushOldestWhile(_ -> files.size() > limit);
    }

    void flushIdle() {
        long now = clock.getAsLong();
        flushOldestWhile(file -> now - file.usedAt > IDLE_LIMIT.toNanos());
    }

    private void flushOldestWhile(Predicate<DirtyFile> isDue) {
        for (DirtyFile file; (file = enterOldest(isDue)) != null; ) {
            try {
                file.flush(null);
            } catch (IOException | RuntimeException e) {
                Log.warn("cannot flush a file that has not been committed; clients will write it again", e);
            } finally {
                leave(file);
            }
        }
    }

    synchronized boolean contains(FileHandle handle) {
        return files.containsKey(handle);
    }

    synchronized int size() {
        return files.size();
    }

    private synchronized DirtyFile enter(FileHandle handle) {
        DirtyFile file = files.computeIfAbsent(handle, DirtyFile::new);
        files.putLast(handle, file);
        file.usedAt = clock.getAsLong();
        file.users++;
        return file;
    }

    private synchronized @Nullable DirtyFile enterOldest(Predicate<DirtyFile> isDue) {
        for (DirtyFile file : files.values()) {
            if (!isDue.test(file)) {
                break;
            }
            if (file.users == 0) {
                file.users++;
                return file;
            }
        }
        return null;
    }

    private synchronized void leave(DirtyFile file) {
        if (--file.users == 0 && file.writer == null) {
            files.remove(file.handle);
        }
    }

    /** Flushes nothing, since the next server has another verifier. */
    void close() {
        List<FileHandle> all;
        synchronized (this) {
            all = List.copyOf(files.keySet());
        }
        all.forEach(this::discard);
    }

    /** Whoever has entered it closes it. */
    private final class DirtyFile implements AutoCloseable {
        final FileHandle handle;

        /** Both are guarded by the {@link UnstableWrites}. */
        int users;

        long usedAt;

        /** Used and changed under this file's monitor, and only by one of its users. */
        volatile @Nullable Node writer;

        private final ReentrantLock flushing = new ReentrantLock();

        DirtyFile(FileHandle handle) {
            this.handle = handle;
        }

        synchronized void write(long offset, MemorySegment data) throws IOException {
            Node node = writer;
            if (node == null) {
                node = export.reopen(handle);
                writer = node;
            }
            node.write(offset, data);
        }

        private synchronized @Nullable Node takeWriter() {
            Node taken = writer;
            writer = null;
            return taken;
        }

        void flush(@Nullable Node ifClean) throws IOException {
            try (LockGuard _ = LockGuard.lock(flushing);
                    Node taken = takeWriter()) {
                Node node = taken != null ? taken : ifClean;
                if (node != null) {
                    export.flush(node);
                }
            }
        }

        @Override
        public void close() {
            leave(this);
        }
    }
}
