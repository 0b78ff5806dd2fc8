package dev.verbena.cli.status;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import java.io.Closeable;
import java.io.IOException;
import java.net.ConnectException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import jdk.net.ExtendedSocketOptions;

/**
 * A Unix domain socket that writes a {@link StatusReport} to whoever connects, and reads nothing. Only the server's own user and root are
 * answered, since the report names hosts and files.
 */
final class StatusSocket implements Closeable {
    private static final int S_IFMT = 0170000;
    private static final int S_IFSOCK = 0140000;
    private static final int MAX_READERS = 8;
    private static final Duration RETRY_AFTER = Duration.ofSeconds(1);

    private final Path path;
    private final StatusReport.Source source;
    private final ServerSocketChannel listener;
    private final Semaphore readerSlots = new Semaphore(MAX_READERS);
    private final UserPrincipal owner;

    StatusSocket(Path path, StatusReport.Source source) throws IOException {
        this.path = path;
        this.source = source;
        removeIfAbandoned(path);
        listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        try {
            listener.bind(UnixDomainSocketAddress.of(path));
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rw-------"));
            owner = Files.getOwner(path);
        } catch (IOException e) {
            listener.close();
            throw e;
        }
        Threads.start("verbena-status", this::acceptAll);
    }

    /** Removes the socket of a server that was killed, and nothing else. */
    private static void removeIfAbandoned(Path path) throws IOException {
        if (Files.exists(path, LinkOption.NOFOLLOW_LINKS)
                && ((int) Files.getAttribute(path, "unix:mode", LinkOption.NOFOLLOW_LINKS) & S_IFMT) == S_IFSOCK) {
            try {
                SocketChannel.open(UnixDomainSocketAddress.of(path)).close();
            } catch (ConnectException nobodyListens) {
                Files.delete(path);
            }
        }
    }

    private void acceptAll() {
        try {
            while (listener.isOpen()) {
                readerSlots.acquire();
                try {
                    SocketChannel reader = listener.accept();
                    Threads.start("verbena-status-reader", () -> answer(reader));
                } catch (IOException closedOrOutOfDescriptors) {
                    readerSlots.release();
                    Thread.sleep(listener.isOpen() ? RETRY_AFTER : Duration.ZERO);
                }
            }
        } catch (InterruptedException e) {
            Log.warn("'verbena status' is no longer served", e);
        }
    }

    private void answer(SocketChannel reader) {
        try (reader) {
            // The file's mode is not enough: it is set only after the socket listens.
            UserPrincipal user =
                    reader.getOption(ExtendedSocketOptions.SO_PEERCRED).user();
            if (user.equals(owner) || user.getName().equals("root")) {
                StatusReport report = new StatusReport(Channels.newWriter(reader, UTF_8));
                source.writeTo(report);
                report.end();
            }
        } catch (IOException readerIsGone) {
            // As after 'verbena status | head'.
        } finally {
            readerSlots.release();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        Files.deleteIfExists(path);
    }
}
