package dev.verbena.nfs.directory;

import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.StateHome;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** The few values that directory volumes keep across restarts. Each is a file that is written once, and only its user reads. */
record VolumeState(Path directory) {
    static VolumeState usual() {
        return new VolumeState(StateHome.of(System.getenv()).resolve("nfs"));
    }

    boolean has(String name) {
        return directory.isAbsolute() && Files.exists(directory.resolve(name));
    }

    /**
     * Returns the value that was stored first under a name. That is the one offered, if there is none yet.
     *
     * @param otherwise what follows if it cannot be kept, for the log
     */
    byte[] firstValue(String name, byte[] offered, String otherwise) {
        Path file = directory.resolve(name);
        try {
            if (!directory.isAbsolute()) {
                throw new IOException("this user has no home");
            }
            if (!Files.exists(file)) {
                storeIfAbsent(file, offered);
            }
            byte[] stored = Files.readAllBytes(file);
            if (stored.length != offered.length) {
                throw new IOException("it is damaged");
            }
            return stored;
        } catch (IOException e) {
            Log.warn("cannot use " + file + " (" + Failures.describe(e) + "), so " + otherwise
                    + "; set XDG_STATE_HOME to a directory that this user can write to");
            return offered;
        }
    }

    /** A link cannot replace a file, so of two servers that start at once, both end with the same value. */
    private void storeIfAbsent(Path file, byte[] value) throws IOException {
        Path draft = Files.createTempFile(Files.createDirectories(directory), "new-", "");
        try {
            Files.createLink(file, Files.write(draft, value, StandardOpenOption.WRITE, StandardOpenOption.SYNC));
        } catch (FileAlreadyExistsException other) {
            // That one counts.
        } finally {
            Files.delete(draft);
        }
    }
}
