package dev.verbena.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Device;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

/** {@code verbena nfs get}. */
@Command(name = "get", description = "Copy a file from a server. It gets its name only once it is whole.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class NfsGetCommand implements Callable<Integer> {
    private static final int OWNER_READ = 0400;

    @ParentCommand
    private NfsCommand nfs;

    @Mixin
    private NfsTarget target;

    @Parameters(
            index = "1",
            arity = "0..1",
            paramLabel = "LOCAL",
            description = "A file, a directory, or - for standard output (default: this directory).")
    private String local = ".";

    @Override
    public Integer call() throws IOException {
        VerbenaCommand verbena = nfs.verbena;
        try (Device device = verbena.openDevice();
                NfsClient client = target.mount(verbena, device, target.path())) {
            FileAttributes file = client.root().attributes();
            requireRegular(client.root(), file);
            try (LocalTarget copy = LocalTarget.open(local, this::localName, file.mode());
                    Progress progress = new Progress(verbena, file.size())) {
                long bytes = download(client, file, copy, progress);
                copy.commit();
                progress.finish(bytes, !copy.isStandardOutput());
            }
        }
        return ExitCode.OK;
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
        return LocalNames.escape(target.path().getLast().toBytes());
    }

    /** Writers get no lock in NFSv3, so a change shows only in the attributes. */
    private long download(NfsClient client, FileAttributes before, LocalTarget copy, Progress progress)
            throws IOException {
        long bytes;
        FileAttributes after;
        try {
            bytes = client.download(client.root(), copy, done -> {
                // A file that keeps growing would never end.
                if (done > before.size()) {
                    throw new UncheckedIOException(changed());
                }
                progress.accept(done);
            });
            after = client.root().attributes();
        } catch (NfsException e) {
            throw e.status() == NfsStatus.STALE ? changed() : e;
        }
        // A server that is not root reads a file that its owner may not by lifting the mode, which moves the ctime.
        boolean ctimeCounts = (before.mode() & OWNER_READ) != 0;
        if (bytes != before.size()
                || after.size() != before.size()
                || !after.modified().equals(before.modified())
                || (ctimeCounts && !after.changed().equals(before.changed()))) {
            throw changed();
        }
        return bytes;
    }

    private IOException changed() {
        return new IOException(target.describe() + " changed during the copy; try again when nothing writes to it");
    }
}
