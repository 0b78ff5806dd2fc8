package dev.verbena.cli.file;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.verbena.common.Closer;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A regular file that is written under another name, and takes its own only when it is whole and on disk. */
public final class PartialFile implements AutoCloseable {
    final FileChannel channel;

    private final Path whole;
    private final Path partial;
    private final Closer closer = new Closer();

    /** The partial copy, if it is to take over the access of a file that it replaces. */
    private final @Nullable LocalFileAttributes replacement;

    /** The mode is for a new file. The system applies the umask or a default ACL to it. */
    PartialFile(Path whole, int mode) throws IOException {
        this.whole = whole;
        partial = whole.resolveSibling(partialName());
        boolean replaces = Files.exists(whole);
        if (replaces) {
            requireUnlocked(whole);
        }
        if (!replaces || !LocalFiles.hasModes()) {
            replacement = null;
            channel = FileChannel.open(partial, Set.of(CREATE_NEW, WRITE), LocalFiles.permissionsOf(mode));
            return;
        }
        LocalFileAttributes old = LocalFileAttributes.of(whole);
        replacement = closer.add(LocalFileAttributes.create(partial));
        try {
            channel = closer.add(FileChannel.open(replacement.path, WRITE));
            old.access().prepare(replacement);
            old.copyAttributesTo(replacement);
        } catch (IOException | RuntimeException e) {
            discard();
            throw e;
        }
    }

    public static String partialName() {
        return ".verbena-" + HexFormat.of().toHexDigits(new SecureRandom().nextLong()) + ".part";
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

    /** The old file's access is read again, since it may have changed during the copy. */
    void commit() throws IOException {
        if (replacement != null && Files.exists(whole)) {
            LocalFileAttributes.of(whole).access().giveTo(replacement);
        }
        channel.force(true);
        Files.move(partial, whole, StandardCopyOption.ATOMIC_MOVE);
    }

    private void discard() throws IOException {
        closer.close();
        Files.deleteIfExists(partial);
    }

    @Override
    public void close() throws IOException {
        try {
            channel.close();
        } finally {
            discard();
        }
    }
}
