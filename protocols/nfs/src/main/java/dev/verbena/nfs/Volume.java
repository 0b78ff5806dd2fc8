package dev.verbena.nfs;

import dev.verbena.nfs.directory.DirectoryVolume;
import java.io.IOException;
import java.nio.file.Path;

/**
 * A tree of files that an {@link NfsServer} serves. Many threads call it at once, and they may block.
 *
 * <p>The server checks names, types and permissions first, and orders the changes to one file or directory. A volume
 * reports its own failures as {@link NfsException}; clients see any other {@code IOException} as {@link NfsStatus#IO_ERROR}.
 */
public interface Volume extends AutoCloseable {
    /**
     * Opens a directory of this machine. It needs Linux, and {@code --enable-native-access=dev.verbena.common} or, on the
     * class path, {@code ALL-UNNAMED}.
     *
     * @throws IOException also if its file system cannot tell a new file from a removed one with the same inode number
     */
    static Volume ofDirectory(Path directory) throws IOException {
        return new DirectoryVolume(directory, false);
    }

    /**
     * Opens a directory on any file system. On one that {@link #ofDirectory} refuses, a client that holds the handle of a
     * removed file can read and write a new file in its place.
     */
    static Volume ofDirectoryWithWeakHandles(Path directory) throws IOException {
        return new DirectoryVolume(directory, true);
    }

    Node root() throws IOException;

    /**
     * Finds a file by the handle that it once had. A handle comes from the network, so it can hold anything.
     *
     * @throws NfsException with {@link NfsStatus#STALE} if the file is gone, or {@link NfsStatus#BAD_HANDLE}
     */
    Node open(FileHandle handle) throws IOException;

    /** Returns the room that is left, which by default is none. */
    default Space space() throws IOException {
        return new Space(0, 0, 0, 0, 0);
    }

    @Override
    default void close() throws IOException {}

    /**
     * The size of a volume.
     *
     * @param usableBytes the part of {@code freeBytes} that an ordinary user can have
     */
    record Space(long totalBytes, long freeBytes, long usableBytes, long totalFiles, long freeFiles) {}
}
