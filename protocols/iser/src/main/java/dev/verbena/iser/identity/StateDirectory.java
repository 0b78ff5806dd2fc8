package dev.verbena.iser.identity;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.StateHome;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where a {@link ClaimStore} is kept, locked against other processes while this is open. A process has one open at a time. */
final class StateDirectory implements AutoCloseable {
    /** The directories to read. */
    private final List<Path> places = new ArrayList<>();

    private final boolean isNamed;
    private @Nullable Path locked;
    private @Nullable FileChannel lock;
    String obstacle = "this user has no home";

    private StateDirectory(boolean isNamed) {
        this.isNamed = isNamed;
    }

    /** Opens one that the user has named, which must work. */
    static StateDirectory named(Path directory) throws IOException {
        StateDirectory state = new StateDirectory(true);
        state.offer(directory);
        state.requireIfNamed(state.locked != null);
        return state;
    }

    /** Opens the one in the user's home. A user who cannot write there, as is usual for a service, gets one in /var/tmp. */
    static StateDirectory usual() {
        StateDirectory state = new StateDirectory(false);
        Path home = StateHome.of(System.getenv()).resolve("iser");
        if (home.isAbsolute()) {
            state.offer(home);
        }
        try {
            Object user = Files.getAttribute(Path.of("/proc/self"), "unix:uid");
            Path spare = Path.of("/var/tmp/verbena-" + Integer.toUnsignedString((int) user));
            if (state.locked == null && !Files.exists(spare, NOFOLLOW_LINKS)) {
                create(spare);
            }
            // Any user can make a directory of that name.
            if (Files.isDirectory(spare, NOFOLLOW_LINKS)
                    && Files.getAttribute(spare, "unix:uid", NOFOLLOW_LINKS).equals(user)) {
                state.offer(spare);
            }
        } catch (IOException | UnsupportedOperationException noSpare) {
            // What is wrong with the home is the thing to report.
        }
        return state;
    }

    /** The claim store has the paths of images, so it is private. */
    private static void create(Path directory) throws IOException {
        if (directory.getFileSystem().supportedFileAttributeViews().contains("posix")) {
            Files.createDirectories(
                    directory, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        } else {
            Files.createDirectories(directory);
        }
    }

    /** The first that can be locked is the one to write. Others hold the lock only while they start. */
    private void offer(Path directory) {
        places.add(directory);
        if (locked != null) {
            return;
        }
        try {
            create(directory);
            lock = FileChannel.open(directory.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
            lock.lock();
            if (!Files.isWritable(directory)) {
                throw new AccessDeniedException(directory.toString());
            }
            locked = directory;
        } catch (IOException e) {
            close();
            obstacle = describe(directory, e);
        }
    }

    private static String describe(Path directory, IOException failure) {
        return "cannot keep the disks' serial numbers in " + directory + ": " + Failures.describe(failure);
    }

    ClaimStore load() throws IOException {
        ClaimStore store = new ClaimStore();
        for (Path place : places) {
            try {
                store.load(place);
            } catch (FileSystemException e) {
                throw new IOException(describe(place, e), e);
            }
        }
        return store;
    }

    /** Returns whether it is saved. If not, {@link #obstacle} says why. */
    boolean save(ClaimStore store) throws IOException {
        if (locked == null) {
            return false;
        }
        try {
            store.save(locked);
            return true;
        } catch (IOException e) {
            obstacle = describe(locked, e);
            requireIfNamed(false);
            return false;
        }
    }

    private void requireIfNamed(boolean works) throws IOException {
        if (isNamed && !works) {
            throw new IOException(obstacle);
        }
    }

    @Override
    public void close() {
        if (lock != null) {
            Closer.closeOrWarn(lock);
            lock = null;
        }
    }
}
