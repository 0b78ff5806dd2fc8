package dev.verbena.cli.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Device;
import dev.verbena.cli.file.ChecksumChannel;
import dev.verbena.cli.file.CopyProgress;
import dev.verbena.cli.file.DownloadTarget;
import dev.verbena.cli.support.RawFileNames;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.io.UncheckedIOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena nfs get}. */
@Command(name = "get", description = "Copy a file from a server. It gets its name only once it is whole.")
final class NfsGetCommand extends Subcommand {
    private static final int OWNER_READ = 0400;

    @Mixin
    private NfsConnectOptions target;

    @Parameters(
            index = "1",
            arity = "0..1",
            paramLabel = "LOCAL",
            description = "A file, a directory, or - for standard output (default: this directory).")
    private String local = ".";

    @Option(
            names = "--read-twice",
            description = "Read it again to see that it has not changed, as for a file that is written through mmap.")
    private boolean readTwice;

    @Option(names = "--unchecked", description = "Copy it even if it changes meanwhile, as a log does.")
    private boolean unchecked;

    @Override
    protected void run() throws IOException {
        if (readTwice && unchecked) {
            throw verbena.usageError("give --read-twice or --unchecked, not both");
        }
        try (Device device = verbena.openDevice();
                NfsClient client = target.mount(verbena, device, target.path())) {
            FileAttributes file = client.root().attributes();
            requireRegular(client.root(), file);
            try (DownloadTarget copy = DownloadTarget.open(local, this::localName, file.mode());
                    CopyProgress progress = new CopyProgress(verbena, file.size())) {
                long bytes = unchecked
                        ? client.download(client.root(), copy, progress)
                        : download(client, file, copy, progress);
                copy.commit();
                progress.finish(bytes, !copy.isStandardOutput());
            }
        }
    }

    private void requireRegular(Node node, FileAttributes file) throws IOException {
        switch (file.type()) {
            case REGULAR -> {}
            case DIRECTORY ->
                throw new IOException(
                        target.describe() + " is a directory; name a file in it, which 'verbena nfs ls' shows");
            case SYMBOLIC_LINK ->
                throw new IOException(target.describe() + " is a link to " + new String(node.readLink(), UTF_8)
                        + "; name the file itself");
            default -> throw new IOException(target.describe() + " is not a regular file");
        }
    }

    private String localName() {
        return RawFileNames.escape(target.path().getLast().toBytes());
    }

    /** Writers get no lock in NFSv3, so a change shows only in the attributes, or in a second reading. */
    private long download(NfsClient client, FileAttributes before, DownloadTarget copy, CopyProgress progress)
            throws IOException {
        Node file = client.root();
        try {
            ChecksumChannel first = new ChecksumChannel(copy);
            long bytes = client.download(file, first, done -> {
                // A file that keeps growing would never end.
                if (done > before.size()) {
                    try {
                        requireUnchanged(before, file.attributes());
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                }
                progress.accept(done);
            });
            requireUnchanged(before, file.attributes());
            // Another size means that the server's attributes are old ones from its cache, and so prove nothing.
            if (readTwice || bytes != before.size()) {
                ChecksumChannel second = new ChecksumChannel(null);
                if (client.download(file, second, _ -> {}) != bytes || second.sum() != first.sum()) {
                    throw changed();
                }
            }
            return bytes;
        } catch (NfsException e) {
            throw e.status() == NfsStatus.STALE ? changed() : e;
        }
    }

    private void requireUnchanged(FileAttributes before, FileAttributes after) throws IOException {
        // A server that is not root reads a file that its owner may not by lifting the mode, which moves the ctime.
        boolean ctimeCounts = (before.mode() & OWNER_READ) != 0;
        if (after.size() != before.size()
                || !after.modified().equals(before.modified())
                || (ctimeCounts && !after.changed().equals(before.changed()))) {
            throw changed();
        }
    }

    private IOException changed() {
        return new IOException(target.describe()
                + " changed during the copy; try again when nothing writes to it, or give --unchecked");
    }
}
