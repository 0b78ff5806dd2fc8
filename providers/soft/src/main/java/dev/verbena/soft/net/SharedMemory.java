package dev.verbena.soft.net;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * A mapping of a sealed {@code memfd}. The file has no name, so it goes with the last process that maps it. Its size is sealed, so no peer can
 * take pages away and make an access fault. One thread at a time uses this, and nothing touches {@link #segment} after {@link #close}.
 */
@SuppressWarnings("restricted")
public final class SharedMemory {
    /** A JVM crashes when its process reaches {@code vm.max_map_count}, which is 65,530 by default. */
    public static final int MAX_MAPPINGS = 24_576;

    private static final Semaphore MAPPINGS = new Semaphore(MAX_MAPPINGS);

    /**
     * Giving pages back takes the file's lock, which a peer can hold for ever by a write from a page that never comes. So no worker does it.
     * The queue has at most one task for each mapping.
     */
    private static final BlockingCalls DISCARDER = new BlockingCalls("verbena-shm-discard", 1);

    private static final int MFD_CLOEXEC = 1;
    private static final int MFD_ALLOW_SEALING = 2;
    private static final int F_ADD_SEALS = 1033;
    private static final int F_GET_SEALS = 1034;

    /** {@code F_SEAL_SEAL}, {@code F_SEAL_SHRINK} and {@code F_SEAL_GROW}. */
    private static final int SEALS = 1 | 2 | 4;

    private static final int MADV_REMOVE = 9;
    private static final int MADV_DONTFORK = 10;

    private static final MemorySegment FTRUNCATE = Libc.find("ftruncate");
    private static final MemorySegment FCNTL = Libc.find("fcntl");
    private static final MemorySegment MUNMAP = Libc.find("munmap");
    private static final MemorySegment MADVISE = Libc.find("madvise");

    public final MemorySegment segment;

    // Guarded by this monitor.
    private @Nullable Runnable queuedDiscard;
    private boolean discarding;
    private boolean closed;

    private SharedMemory(Libc libc, int file, long bytes) throws IOException {
        if (!MAPPINGS.tryAcquire()) {
            throw new IOException("this process has " + MAX_MAPPINGS + " connections in shared memory");
        }
        long address = libc.callLong(Libc.MMAP, 0, bytes, Libc.PROT_READ_WRITE, Libc.MAP_SHARED, file);
        if (address < 0) {
            MAPPINGS.release();
            libc.check((int) address);
        }
        libc.call(MADVISE, address, bytes, MADV_DONTFORK);
        // Closing a shared arena would stop every thread of the process, for each connection that ends.
        segment = MemorySegment.ofAddress(address).reinterpret(bytes);
    }

    /** Creates zeroed memory, and passes it to the socket that has the name {@code to}. */
    public static SharedMemory createAndSend(long bytes, UnixSocket from, String to) throws IOException {
        Libc libc = Libc.ofThisThread();
        int file = libc.check(createFile(libc));
        try {
            libc.check(libc.call(FTRUNCATE, file, bytes, 0));
            libc.check(libc.call(FCNTL, file, F_ADD_SEALS, SEALS));
            SharedMemory memory = new SharedMemory(libc, file, bytes);
            try {
                from.sendDescriptor(file, to);
                return memory;
            } catch (IOException e) {
                memory.close();
                throw e;
            }
        } finally {
            libc.call(Libc.CLOSE, file, 0, 0);
        }
    }

    private static int createFile(Libc libc) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            return libc.call(
                    Libc.MEMFD_CREATE.orElseThrow(() -> new IOException("the C library has no memfd_create")),
                    arena.allocateFrom("verbena").address(),
                    MFD_CLOEXEC | MFD_ALLOW_SEALING,
                    0);
        }
    }

    /** Maps the memory that waits at a socket. It is refused unless it is sealed at this size. */
    public static SharedMemory receive(long bytes, UnixSocket from) throws IOException {
        Libc libc = Libc.ofThisThread();
        int file = from.peekDescriptor();
        int seals = libc.call(FCNTL, file, F_GET_SEALS, 0);
        if (seals < 0) {
            UnixSocket.closeOnAnotherThread(file);
            throw new IOException("the peer has sent something other than memory");
        }
        try {
            from.dropPeeked();
            // lseek would wait for the lock on the file's position, which the peer shares and can hold.
            if ((seals & SEALS) != SEALS || Files.size(Path.of("/proc/self/fd/" + file)) != bytes) {
                throw new IOException("the peer's memory is not sealed at " + bytes + " bytes");
            }
            return new SharedMemory(libc, file, bytes);
        } finally {
            libc.call(Libc.CLOSE, file, 0, 0);
        }
    }

    /**
     * Has whole pages given back to the system, in both processes, after which they read as zeros. Write to them only once {@link #cancelDiscard}
     * has returned true. {@code onDone} runs on another thread, unless this is cancelled in time.
     */
    public synchronized void discardLater(long offset, long bytes, Runnable onDone) {
        MemorySegment pages = segment.asSlice(offset, bytes);
        cancelDiscard();
        queuedDiscard = new Runnable() {
            @Override
            public void run() {
                if (beginDiscard(this)) {
                    Libc.callWithoutErrno(MADVISE, pages.address(), bytes, MADV_REMOVE, 0);
                    endDiscard();
                    onDone.run();
                }
            }
        };
        DISCARDER.submit(queuedDiscard);
    }

    /** Returns false if pages are being given back right now. */
    public synchronized boolean cancelDiscard() {
        if (queuedDiscard != null) {
            DISCARDER.cancel(queuedDiscard);
            queuedDiscard = null;
        }
        return !discarding;
    }

    private synchronized boolean beginDiscard(Runnable task) {
        discarding = task.equals(queuedDiscard);
        if (discarding) {
            queuedDiscard = null;
        }
        return discarding;
    }

    private synchronized void endDiscard() {
        discarding = false;
        if (closed) {
            unmap();
        }
    }

    /** Call it once. */
    public synchronized void close() {
        closed = true;
        if (cancelDiscard()) {
            unmap();
        }
    }

    private void unmap() {
        Libc.callWithoutErrno(MUNMAP, segment.address(), segment.byteSize(), 0, 0);
        MAPPINGS.release();
    }
}
