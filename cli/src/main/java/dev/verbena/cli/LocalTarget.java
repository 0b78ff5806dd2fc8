package dev.verbena.cli;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where a download goes. A regular file is written under another name, and takes its own only when it is whole. */
final class LocalTarget implements WritableByteChannel {
    private final String description;
    private final FileChannel channel;
    private final @Nullable Path partial;
    private final @Nullable Path whole;

    private LocalTarget(String description, FileChannel channel, @Nullable Path partial, @Nullable Path whole) {
        this.description = description;
        this.channel = channel;
        this.partial = partial;
        this.whole = whole;
    }

    static String partialName() {
        return ".verbena-" + HexFormat.of().toHexDigits(new SecureRandom().nextLong()) + ".part";
    }

    /**
     * Opens what the user named.
     *
     * @param name the file's name, in case that is a directory
     * @param mode the permissions of a new file, before the umask
     */
    static LocalTarget open(String local, Supplier<String> name, int mode) throws IOException {
        if (local.equals("-")) {
            return new LocalTarget(
                    "standard output", new FileOutputStream(FileDescriptor.out).getChannel(), null, null);
        }
        try {
            Path path = Files.isDirectory(Path.of(local)) || local.endsWith("/")
                    ? Path.of(local, name.get())
                    : Path.of(local);
            if (Files.exists(path) && !Files.isRegularFile(path)) {
                return new LocalTarget(path.toString(), FileChannel.open(path, StandardOpenOption.WRITE), null, null);
            }
            Path whole = Files.exists(path) ? path.toRealPath() : path;
            requireUnlocked(whole);
            Path partial = whole.resolveSibling(partialName());
            Set<StandardOpenOption> creating = Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
            return new LocalTarget(
                    path.toString(),
                    FileChannel.open(partial, creating, LocalFiles.permissionsFor(whole, mode)),
                    partial,
                    whole);
        } catch (IOException | InvalidPathException e) {
            throw LocalFiles.failure("write", local, e);
        }
    }

    /** A target that serves the file would go on writing to the one that was replaced. */
    private static void requireUnlocked(Path file) throws IOException {
        if (Files.isReadable(file)) {
            try (FileChannel probe = FileChannel.open(file)) {
                if (probe.tryLock(0, Long.MAX_VALUE, true) == null) {
                    throw new IOException("a target or another program has locked it; stop that one first");
                }
            }
        }
    }

    boolean isStandardOutput() {
        return description.equals("standard output");
    }

    @Override
    public int write(ByteBuffer bytes) throws IOException {
        try {
            return channel.write(bytes);
        } catch (IOException e) {
            throw LocalFiles.failure("write", description, e);
        }
    }

    void commit() throws IOException {
        if (partial != null && whole != null) {
            try {
                channel.force(true);
                Files.move(partial, whole, StandardCopyOption.ATOMIC_MOVE);
            } catch (IOException e) {
                throw LocalFiles.failure("write", description, e);
            }
        }
    }

    @Override
    public boolean isOpen() {
        return channel.isOpen();
    }

    @Override
    public void close() throws IOException {
        if (!isStandardOutput()) {
            channel.close();
        }
        if (partial != null) {
            Files.deleteIfExists(partial);
        }
    }
}
