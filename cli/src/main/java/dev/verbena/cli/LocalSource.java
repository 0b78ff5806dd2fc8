package dev.verbena.cli;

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
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What an upload comes from: a file, or standard input. */
final class LocalSource implements ReadableByteChannel {
    private static final Duration SIGNAL_DELAY = Duration.ofMillis(250);

    private final FileChannel channel;
    private final @Nullable Path path;

    private LocalSource(FileChannel channel, @Nullable Path path) {
        this.channel = channel;
        this.path = path;
    }

    static LocalSource open(String local) throws IOException {
        if (local.equals("-")) {
            return new LocalSource(new FileInputStream(FileDescriptor.in).getChannel(), null);
        }
        try {
            Path path = Path.of(local);
            if (Files.isDirectory(path)) {
                throw new IOException("it is a directory");
            }
            return new LocalSource(FileChannel.open(path), path);
        } catch (IOException | InvalidPathException e) {
            throw LocalFiles.failure("read", local, e);
        }
    }

    Optional<String> name() {
        return Optional.ofNullable(path).map(Path::getFileName).map(Path::toString);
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
            throw LocalFiles.failure("read", path == null ? "standard input" : path.toString(), e);
        }
    }

    /** Ctrl-C also ends whatever feeds a pipe, and that end may be seen first. So this waits a moment for the signal. */
    void requireTrueEnd() throws IOException {
        try {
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
