package dev.verbena.cli.file;

import dev.verbena.cli.support.RawFileNames;
import dev.verbena.common.Threads;
import dev.verbena.nfs.FileName;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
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
public final class UploadSource implements ReadableByteChannel {
    private static final Duration SIGNAL_DELAY = Duration.ofMillis(250);

    private final String description;
    private final FileChannel channel;
    private final @Nullable Path path;
    private final Map<String, Object> stampAtFirst;

    private UploadSource(String description, @Nullable Path path) throws IOException {
        if (path != null && Files.isDirectory(path)) {
            throw new IOException("it is a directory");
        }
        this.description = description;
        this.path = path;
        // Taken first, so that it also shows a file that is replaced just before it is opened.
        stampAtFirst = stamp();
        channel = path == null ? new FileInputStream(FileDescriptor.in).getChannel() : FileChannel.open(path);
    }

    public static UploadSource open(String local) throws IOException {
        try {
            return local.equals("-")
                    ? new UploadSource("standard input", null)
                    : new UploadSource(RawFileNames.describe(local), RawFileNames.path(local));
        } catch (IOException | InvalidPathException e) {
            throw LocalFiles.failure("read", RawFileNames.describe(local), e);
        }
    }

    /** Opens the file of this name in the working directory, even if that is "-". */
    public static UploadSource open(FileName name) throws IOException {
        try {
            return new UploadSource(name.toString(), RawFileNames.path("").resolve(RawFileNames.path(name)));
        } catch (IOException e) {
            throw LocalFiles.failure("read", name.toString(), e);
        }
    }

    /** Returns the attributes that change when a regular file does, or nothing if there is no such file. */
    private Map<String, Object> stamp() throws IOException {
        Path file = path != null ? path : Path.of("/dev/stdin");
        return Files.isRegularFile(file)
                ? Files.readAttributes(
                        file,
                        LocalFiles.hasModes() ? "unix:fileKey,size,lastModifiedTime,ctime" : "size,lastModifiedTime")
                : Map.of();
    }

    public Optional<FileName> name() {
        return Optional.ofNullable(path).map(RawFileNames::nameOf);
    }

    /** Returns the size, or -1 if it is not known. */
    public long size() throws IOException {
        return path != null && Files.isRegularFile(path) ? channel.size() : -1;
    }

    public int mode() throws IOException {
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
    public void requireTrueEnd() throws IOException {
        if (!stamp().equals(stampAtFirst)) {
            throw new IOException(description + " changed during the copy; try again when nothing writes to it");
        }
        try {
            // Ctrl-C also ends whatever feeds a pipe, and that end may be seen before the signal.
            Thread.sleep(size() < 0 ? SIGNAL_DELAY : Duration.ZERO);
        } catch (InterruptedException e) {
            throw Threads.interrupted();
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
