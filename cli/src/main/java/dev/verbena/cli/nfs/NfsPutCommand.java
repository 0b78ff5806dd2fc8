package dev.verbena.cli.nfs;

import dev.verbena.Device;
import dev.verbena.Verbena;
import dev.verbena.cli.file.CopyProgress;
import dev.verbena.cli.file.FileAccess;
import dev.verbena.cli.file.FileAccess.Step;
import dev.verbena.cli.file.PartialFile;
import dev.verbena.cli.file.UploadSource;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code verbena nfs put}. */
@Command(
        name = "put",
        description =
                "Copy a file to a server, or into a directory there. It gets its name only once it is whole and on disk.")
final class NfsPutCommand extends Subcommand {
    private static final Duration CLEAN_UP_PATIENCE = Duration.ofSeconds(3);

    @Mixin
    private NfsConnectOptions target;

    @Parameters(
            index = "1",
            arity = "0..1",
            paramLabel = "LOCAL",
            description = "A file, or - for standard input (default: the file of the same name here).")
    private @Nullable String local;

    @Override
    protected void run() throws IOException {
        List<FileName> path = target.path();
        if (local == null && (path.isEmpty() || target.url.endsInSlash())) {
            throw verbena.usageError("give the LOCAL file to copy");
        }
        try (UploadSource source = local != null ? UploadSource.open(local) : UploadSource.open(path.getLast());
                Device device = verbena.openDevice();
                CopyProgress progress = new CopyProgress(verbena, source.size())) {
            try (NfsClient existing = mountIfThere(device, path)) {
                if (existing != null && existing.root().attributes().isDirectory()) {
                    FileName name = source.name()
                            .orElseThrow(() ->
                                    new IOException(target.describe() + " is a directory; add a name for the file"));
                    put(existing, name, source, progress);
                    return;
                }
            }
            if (path.isEmpty() || target.url.endsInSlash()) {
                throw new NfsException(NfsStatus.NOT_DIRECTORY, target.describe());
            }
            try (NfsClient parent = target.mount(verbena, device, path.subList(0, path.size() - 1))) {
                put(parent, path.getLast(), source, progress);
            }
        }
    }

    private @Nullable NfsClient mountIfThere(Device device, List<FileName> path) throws IOException {
        try {
            return target.mount(verbena, device, path);
        } catch (NfsException e) {
            if (e.status() != NfsStatus.NO_SUCH_FILE || target.url.endsInSlash()) {
                throw e;
            }
            return null;
        }
    }

    private void put(NfsClient client, FileName name, UploadSource source, CopyProgress progress) throws IOException {
        Node directory = client.root();
        FileName partial = FileName.of(PartialFile.partialName());
        boolean whole = false;
        try {
            Optional<FileAccess> old = accessOf(directory, name);
            AttributeChanges mode =
                    AttributeChanges.none().withMode(old.isPresent() ? FileAccess.PRIVATE : source.mode());
            Node file = directory.create(partial, NewFile.of(FileType.REGULAR).withAttributes(mode));
            if (old.isPresent()) {
                replacing(name, () -> old.get().prepare(new NfsFileAttributes(file)));
                if (old.get().canHideAnAcl() && !client.showsAcl(file)) {
                    verbena.output.log("if " + name + " has an ACL, it cannot be kept, because this server does not"
                            + " show ACLs; the copy gets the mode alone");
                }
            }
            long bytes = client.upload(source, file, progress);
            source.requireTrueEnd();
            // It is read again, since it may have changed during the copy.
            Optional<FileAccess> latest = accessOf(directory, name).or(() -> old);
            if (latest.isPresent()) {
                replacing(name, () -> latest.get().giveTo(new NfsFileAttributes(file)));
            }
            // The client's own timeout bounds this wait.
            despiteInterrupts(Verbena.FOREVER, () -> rename(directory, partial, name, file));
            whole = true;
            progress.finish(bytes, true);
        } catch (NfsException e) {
            String hint = e.status() == NfsStatus.ACCESS_DENIED
                    ? "; you need the right to write to the directory, where root may count as nobody"
                    : "";
            throw new IOException(new NfsException(e.status(), "cannot write " + name).getMessage() + hint, e);
        } finally {
            if (!whole) {
                removeQuietly(directory, partial);
            }
        }
    }

    /** Returns the access of the file that has the name, if one has. */
    private static Optional<FileAccess> accessOf(Node directory, FileName name) throws IOException {
        try {
            Node old = directory.lookUp(name);
            if (old.attributes().type() != FileType.REGULAR) {
                throw new IOException(
                        "cannot replace " + name + ", which is not a regular file; links are not followed");
            }
            return Optional.of(new NfsFileAttributes(old).access());
        } catch (NfsException e) {
            if (e.status() != NfsStatus.NO_SUCH_FILE) {
                throw e;
            }
            return Optional.empty();
        }
    }

    private static void replacing(FileName name, Step step) throws IOException {
        try {
            step.run();
        } catch (IOException e) {
            throw new IOException("cannot replace " + name + ": " + e.getMessage(), e);
        }
    }

    /** Waits for the outcome of a call, even if the command is told to stop. */
    private static void despiteInterrupts(Duration limit, Step step) throws IOException {
        FutureTask<Boolean> call = new FutureTask<>(() -> {
            step.run();
            return true;
        });
        CompletableFuture<?> ended = CompletableFuture.runAsync(call, Thread::startVirtualThread);
        if (!Timeouts.awaitUninterruptibly(limit, Timeouts.forEndOf(ended))) {
            throw new IOException("the server does not answer");
        }
        Threads.await(call);
    }

    /** A server that restarted just after the rename has forgotten it, and refuses its repetition. */
    private static void rename(Node directory, FileName from, FileName to, Node file) throws IOException {
        try {
            directory.rename(from, directory, to);
        } catch (NfsException e) {
            if (e.status() != NfsStatus.NO_SUCH_FILE
                    || !directory.lookUp(to).handle().equals(file.handle())) {
                throw e;
            }
        }
    }

    private void removeQuietly(Node directory, FileName partial) {
        try {
            despiteInterrupts(CLEAN_UP_PATIENCE, () -> directory.remove(partial));
        } catch (IOException e) {
            if (!(e instanceof NfsException refusal) || refusal.status() == NfsStatus.IO_ERROR) {
                verbena.output.error("the partial copy " + partial + " may be left on the server");
            }
        }
    }

    /** The mode, owner and ACL of a file on a server. */
    private record NfsFileAttributes(Node node) implements FileAccess.Accessor {
        @Override
        public FileAccess access() throws IOException {
            FileAttributes file = node.attributes();
            return new FileAccess(file.mode(), file.uid(), file.gid(), PosixAcl.decode(node.acl(AclType.ACCESS)));
        }

        @Override
        public String whyOwnedBy(FileAccess made) {
            return ". The server takes you for " + made.owner()
                    + ": it may squash root, or know only the groups of its user database";
        }

        @Override
        public void setOwner(int uid, int gid) throws IOException {
            node.change(AttributeChanges.none().withUid(uid).withGid(gid));
        }

        @Override
        public void setAcl(Optional<PosixAcl> acl) throws IOException {
            node.setAcl(AclType.ACCESS, acl.map(PosixAcl::encode).orElseGet(() -> new byte[0]));
        }

        @Override
        public void setMode(int mode) throws IOException {
            node.change(AttributeChanges.none().withMode(mode));
        }
    }
}
