package dev.verbena.soft.capture;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** A capture on disk, shared by all devices of this process that name it, and locked against other processes. */
final class CaptureFile {
    private static final Set<PosixFilePermission> OWNER_ONLY = PosixFilePermissions.fromString("rw-------");

    /** By what the file system calls each, since a file has many names. Also guards {@link #users}. */
    private static final Map<Object, CaptureFile> OPEN = new HashMap<>();

    final PcapWriter writer;

    /** The connections, from their initiators, and the multicast groups that are being recorded. A second recorder would double every packet. */
    final Set<Flow> claimed = ConcurrentHashMap.newKeySet();

    /** The UDP ports that record what they send, so that their receivers need not. */
    final Set<UdpAddress> senders = ConcurrentHashMap.newKeySet();

    private final Object key;
    private final AtomicInteger connections = new AtomicInteger();
    private int users;

    private CaptureFile(Object key, PcapWriter writer) {
        this.key = key;
        this.writer = writer;
    }

    /** Joins the capture at a path, or starts it afresh. The limit and the clock are those of its first user. */
    static CaptureFile acquire(Path path, int limitMebibytes, Scheduler clock) throws RdmaException {
        synchronized (OPEN) {
            try {
                Object key = createIfAbsent(path);
                CaptureFile capture = OPEN.get(key);
                if (capture == null) {
                    capture = new CaptureFile(key, start(path, limitMebibytes, clock));
                    OPEN.put(key, capture);
                }
                capture.users++;
                return capture;
            } catch (IOException e) {
                throw new RdmaException(
                        Reason.DEVICE_UNAVAILABLE,
                        "cannot write the capture " + path + ": " + describe(e) + "; name another file",
                        e);
            }
        }
    }

    private static Object createIfAbsent(Path path) throws IOException {
        try {
            if (hasPermissions(path)) {
                Files.createFile(path, PosixFilePermissions.asFileAttribute(OWNER_ONLY));
            } else {
                Files.createFile(path);
            }
        } catch (FileAlreadyExistsException ignored) {
            // It is emptied once it is known that nobody writes to it.
        }
        BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
        if (!attributes.isRegularFile()) {
            // A pipe that nobody drains would stop the device.
            throw new IOException("it is not a regular file");
        }
        if (!Files.isWritable(path)) {
            throw new AccessDeniedException(path.toString());
        }
        return requireNonNullElse(attributes.fileKey(), path.toRealPath());
    }

    private static PcapWriter start(Path path, int limitMebibytes, Scheduler clock) throws IOException {
        RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw");
        try {
            if (!tryLock(file)) {
                throw new IOException("another program is writing it");
            }
            if (hasPermissions(path)) {
                Files.setPosixFilePermissions(path, OWNER_ONLY);
            }
            file.setLength(0);
            return new PcapWriter(file, path.toString(), limitMebibytes, clock);
        } catch (IOException | RuntimeException e) {
            file.close();
            throw e;
        }
    }

    /** Locks a byte far beyond the end, since on some systems a lock keeps readers out too. */
    private static boolean tryLock(RandomAccessFile file) {
        try {
            return file.getChannel().tryLock(Long.MAX_VALUE - 1, 1, false) != null;
        } catch (OverlappingFileLockException heldElsewhereInThisProcess) {
            return false;
        } catch (IOException fileSystemHasNoLocks) {
            return true;
        }
    }

    private static boolean hasPermissions(Path path) {
        return path.getFileSystem().supportedFileAttributeViews().contains("posix");
    }

    private static String describe(IOException e) {
        return switch (e) {
            case NoSuchFileException _ -> "its directory does not exist";
            case AccessDeniedException _ -> "permission denied";
            case FileSystemException refusal when refusal.getReason() != null -> refusal.getReason();
            default -> String.valueOf(e.getMessage());
        };
    }

    /** Returns a new initial sequence number, by which a reader tells apart two connections between the same ports. */
    int nextInitialSequence() {
        return connections.incrementAndGet() * 0x9E37_79B1;
    }

    void release() {
        synchronized (OPEN) {
            if (--users == 0) {
                OPEN.remove(key);
                writer.close();
            }
        }
    }
}
