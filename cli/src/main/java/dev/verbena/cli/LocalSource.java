package dev.verbena.cli;

import dev.verbena.nfs.FileName;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What an upload comes from: a file, or standard input. */
final class LocalSource implements ReadableByteChannel {
    private static final Duration SIGNAL_DELAY = Duration.ofMillis(250);

    private static final String STANDARD_INPUT = "standard input";

    private final String description;
    private final FileChannel channel;
    private final @Nullable Path path;
    private final Map<String, Object> stampAtFirst;

    private LocalSource(String description, @Nullable Path path) throws IOException {
        this.description = description;
        this.path = path;
        // Taken first, so that it also shows a file that is replaced just before it is opened.
        stampAtFirst = stamp();
        channel = path == null ? new FileInputStream(FileDescriptor.in).getChannel() : FileChannel.open(path);
    }

    static LocalSource open(String local) throws IOException {
        try {
            return local.equals("-")
                    ? new LocalSource(STANDARD_INPUT, null)
                    : openFile(LocalNames.describe(local), LocalNames.path(local));
        } catch (IOException | InvalidPathException e) {
            throw LocalFiles.failure("read", LocalNames.describe(local), e);
        }
    }

    /** Opens the file of this name in the working directory, even if that is "-". */
    static LocalSource open(FileName name) throws IOException {
        try {
            return openFile(name.toString(), LocalNames.path("").resolve(LocalNames.path(name)));
        } catch (IOException e) {
            throw LocalFiles.failure("read", name.toString(), e);
        }
    }

    private static LocalSource openFile(String description, Path path) throws IOException {
        if (Files.isDirectory(path)) {
            throw new IOException("it is a directory");
        }
        return new LocalSource(description, path);
    }

    /** Returns what moves when a regular file changes, or nothing if there is no such file. */
    private Map<String, Object> stamp() throws IOException {
        Path file = path != null ? path : Path.of("/dev/stdin");
        return Files.isRegularFile(file)
                ? Files.readAttributes(
                        file,
                        LocalFiles.hasModes() ? "unix:fileKey,size,lastModifiedTime,ctime" : "size,lastModifiedTime")
                : Map.of();
    }

    Optional<FileName> name() {
        return Optional.ofNullable(path).map(LocalNames::nameOf);
    }

    /** Returns the size, or -1 if it is not known. */
    long size() throws IOException {
        return path != null && Files.isRegularFile(path) ? channel.size() : -1;
    }

    int mode() throws IOException {
        return path != null && Files.isRegularFile(path) ? LocalFiles.modeOf(path) : LocalFiles.USUAL_MODE;
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        try {
            return channel.read(into);
        } catch (IOException e) {
            throw LocalFiles.failure("read", description, e);
        }
    }

    /** Throws unless what was read is the whole source, as it was at one time. */
    void requireTrueEnd() throws IOException {
        if (!stamp().equals(stampAtFirst)) {
            throw new IOException(description + " changed during the copy; try again when nothing writes to it");
        }
        try {
            // Ctrl-C also ends whatever feeds a pipe, and that end may be seen before the signal.
            Thread.sleep(size() < 0 ? SIGNAL_DELAY : Duration.ZERO);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted");
        }
    }

    @Override
    public boolean isOpen() {
        return channel.isOpen();
    }

    @Override
    public void close() throws IOException {
        if (path != null) {
            channel.close();
        }
    }
}
