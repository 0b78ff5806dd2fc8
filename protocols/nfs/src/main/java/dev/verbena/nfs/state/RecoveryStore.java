package dev.verbena.nfs.state;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Stable storage for which clients may reclaim their state after a restart. Each change is durable when it returns.
 *
 * <p>It is a directory, which one server at a time locks. Later releases must be able to read this format.
 *
 * <pre>
 * server         "verbena-nfs-state 1", the server's ID, and its lease in seconds, a line each
 * client-KEY     empty; KEY is the SHA-256 of the client's owner, in hexadecimal
 * lock           empty
 * </pre>
 */
public final class RecoveryStore implements AutoCloseable {
    private static final String FORMAT = "verbena-nfs-state 1";
    private static final Pattern SERVER = Pattern.compile(FORMAT + "\n([0-9a-f-]{36})\n(\\d{1,9})\n");
    private static final String CLIENT = "client-";
    private static final int MAX_SERVER_BYTES = 256;

    /** Closing any channel to a file drops this process's lock on it, so a second one must never be opened. */
    private static final Set<Path> IN_USE = ConcurrentHashMap.newKeySet();

    private final Closer closer = new Closer();
    private final Path directory;

    /** The keys that the last server left, and how long those clients may take to notice the restart. */
    final Set<String> inherited;

    Duration grace;
    String serverId = UUID.randomUUID().toString();

    public RecoveryStore(Path path, Duration lease) throws IOException {
        grace = lease;
        try {
            directory = create(path);
            lock();
            try (Stream<Path> files = Files.list(directory)) {
                inherited = files.map(file -> file.getFileName().toString())
                        .filter(name -> name.matches(CLIENT + "\\p{XDigit}{64}"))
                        .map(name -> name.substring(CLIENT.length()))
                        .collect(Collectors.toUnmodifiableSet());
            }
            readServer();
            writeServer();
        } catch (IOException e) {
            closer.close();
            throw new IOException("cannot keep NFSv4 state in " + path + ": " + Failures.describe(e), e);
        }
    }

    private static Path create(Path path) throws IOException {
        if (!Files.isDirectory(path)) {
            Files.createDirectories(path);
            if (isPosix(path)) {
                Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwx------"));
            }
            sync(requireNonNull(path.toRealPath().getParent()));
        }
        return path.toRealPath();
    }

    private static boolean isPosix(Path path) {
        return path.getFileSystem().supportedFileAttributeViews().contains("posix");
    }

    private void lock() throws IOException {
        if (IN_USE.add(directory)) {
            closer.add(() -> IN_USE.remove(directory));
            if (closer.add(FileChannel.open(
                                    directory.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE))
                            .tryLock()
                    != null) {
                return;
            }
        }
        throw new IOException("another server uses it; give each a directory of its own");
    }

    private void readServer() throws IOException {
        try (InputStream in = Files.newInputStream(directory.resolve("server"))) {
            Matcher fields = SERVER.matcher(new String(in.readNBytes(MAX_SERVER_BYTES), ISO_8859_1));
            if (!fields.matches()) {
                throw new IOException(
                        "its file 'server' is damaged, or of a later release; without it, clients lose their locks");
            }
            serverId = fields.group(1);
            if (!inherited.isEmpty()) {
                grace = Collections.max(List.of(grace, Duration.ofSeconds(Long.parseLong(fields.group(2)))));
            }
        } catch (NoSuchFileException firstRun) {
            // The new ID stands.
        }
    }

    private void writeServer() throws IOException {
        Path draft = directory.resolve("server.new");
        Files.writeString(
                draft,
                FORMAT + '\n' + serverId + '\n' + grace.toSeconds() + '\n',
                StandardOpenOption.CREATE,
                StandardOpenOption.TRUNCATE_EXISTING,
                StandardOpenOption.SYNC);
        Files.move(draft, directory.resolve("server"), StandardCopyOption.ATOMIC_MOVE);
        sync(directory);
    }

    /** Windows cannot open a directory. */
    private static void sync(Path directory) throws IOException {
        if (isPosix(directory)) {
            try (FileChannel channel = FileChannel.open(directory)) {
                channel.force(true);
            }
        }
    }

    void add(String key) {
        try {
            Files.write(directory.resolve(CLIENT + key), new byte[0]);
            sync(directory);
        } catch (IOException e) {
            Log.warn("a client will lose its locks at a restart: cannot write to " + directory + ": "
                    + Failures.describe(e));
        }
    }

    void remove(Collection<String> keys) {
        try {
            for (String key : keys) {
                Files.deleteIfExists(directory.resolve(CLIENT + key));
            }
            sync(directory);
        } catch (IOException e) {
            Log.warn("empty " + directory + " before the next start: cannot remove a client from it: "
                    + Failures.describe(e));
        }
    }

    @Override
    public void close() {
        closer.close();
    }
}
