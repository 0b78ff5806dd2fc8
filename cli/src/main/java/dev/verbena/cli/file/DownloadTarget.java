package dev.verbena.cli.file;

import dev.verbena.cli.support.RawFileNames;
import dev.verbena.nfs.FileName;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where a download goes: standard output, a device or a pipe as it is, and a regular file by way of a partial copy. */
public final class DownloadTarget implements WritableByteChannel {
    private final String description;
    private final FileChannel channel;
    private final @Nullable PartialFile copy;
    private final boolean standardOutput;

    private DownloadTarget(
            String description, FileChannel channel, @Nullable PartialFile copy, boolean standardOutput) {
        this.description = description;
        this.channel = channel;
        this.copy = copy;
        this.standardOutput = standardOutput;
    }

    /**
     * Opens what the user named. A symbolic link is followed.
     *
     * @param name the file's name in the form of an argument, in case that is a directory
     * @param mode the permissions of a new file, before the umask or a default ACL
     */
    public static DownloadTarget open(String local, Supplier<String> name, int mode) throws IOException {
        if (local.equals("-")) {
            return new DownloadTarget(
                    "standard output", new FileOutputStream(FileDescriptor.out).getChannel(), null, true);
        }
        String description = RawFileNames.describe(local);
        try {
            Path path = RawFileNames.path(local);
            if (Files.isDirectory(path) || local.endsWith("/")) {
                FileName entry = FileName.of(RawFileNames.bytesOf(name.get()));
                path = path.resolve(RawFileNames.path(entry));
                description += (local.endsWith("/") ? "" : "/") + entry;
            }
            boolean exists = Files.exists(path);
            if (exists && !Files.isRegularFile(path)) {
                return new DownloadTarget(description, FileChannel.open(path, StandardOpenOption.WRITE), null, false);
            }
            if (!exists && Files.isSymbolicLink(path)) {
                throw new IOException("it is a link that leads nowhere; remove it, or name the file itself");
            }
            PartialFile copy = new PartialFile(exists ? path.toRealPath() : path, mode);
            return new DownloadTarget(description, copy.channel, copy, false);
        } catch (IOException | InvalidPathException e) {
            throw LocalFiles.failure("write", description, e);
        }
    }

    public boolean isStandardOutput() {
        return standardOutput;
    }

    @Override
    public int write(ByteBuffer bytes) throws IOException {
        try {
            return channel.write(bytes);
        } catch (IOException e) {
            throw LocalFiles.failure("write", description, e);
        }
    }

    public void commit() throws IOException {
        try {
            if (copy != null) {
                copy.commit();
            }
        } catch (IOException e) {
            throw LocalFiles.failure("write", description, e);
        }
    }

    @Override
    public boolean isOpen() {
        return channel.isOpen();
    }

    @Override
    public void close() throws IOException {
        if (copy != null) {
            copy.close();
        } else if (!standardOutput) {
            channel.close();
        }
    }
}
