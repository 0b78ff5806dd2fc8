package dev.verbena.nfs.client;

import dev.verbena.common.ByteSink;
import dev.verbena.common.ByteSource;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ReadableByteChannel;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A file on a server. It caches nothing, so each method is a call, and there is nothing to close. Thread-safe. */
public final class RemoteNode implements Node {
    /** From the last listing, for one that goes on behind a cookie. */
    volatile long cookieVerifier;

    final MountedExport remote;
    private final Nfs3Caller calls;
    private final FileHandle handle;
    private final OptionalLong fileId;

    /** Takes the attributes that came with the handle, if any did. */
    RemoteNode(MountedExport remote, FileHandle handle, @Nullable FileAttributes attributes) {
        this.remote = remote;
        this.calls = remote.calls;
        this.handle = handle;
        fileId = attributes == null ? OptionalLong.empty() : OptionalLong.of(attributes.fileId());
    }

    /** One file can have several handles (RFC 1813, 2.6). Files of two file systems may be taken for one. */
    boolean isSameFile(RemoteNode other) {
        return handle.equals(other.handle) || (fileId.isPresent() && fileId.equals(other.fileId));
    }

    private RemoteNode getNode(XdrReader in) {
        FileHandle found = getHandle(in);
        FileAttributes attributes = Nfs3Types.getOptional(in);
        calls.onSeen(attributes);
        return new RemoteNode(remote, found, attributes);
    }

    static FileHandle getHandle(XdrReader in) {
        byte[] bytes = in.getOpaque(FileHandle.MAX_BYTES);
        if (bytes.length == 0) {
            throw new XdrException("a file handle is empty");
        }
        return FileHandle.fromBytes(bytes);
    }

    @Override
    public FileHandle handle() {
        return handle;
    }

    @Override
    public FileAttributes attributes() throws IOException {
        FileAttributes attributes =
                calls.call(Procedure.GETATTR, handle, null, _ -> {}, (in, _) -> Nfs3Types.getAttributes(in));
        calls.onSeen(attributes);
        return attributes;
    }

    @Override
    public byte[] acl(AclType type) throws IOException {
        return new RemoteAcls(this).get(type);
    }

    @Override
    public void setAcl(AclType type, byte[] acl) throws IOException {
        new RemoteAcls(this).set(type, acl);
    }

    /** Makes a call whose arguments begin with this directory and the first name of its scope. */
    private <T> T callWithName(
            Procedure procedure, ChangeScope scope, Consumer<XdrWriter> more, Nfs3Caller.Decoder<T> decoder)
            throws IOException {
        FileName name = scope.names().getFirst();
        try {
            return calls.call(
                    procedure, handle, scope, request -> more.accept(request.head.putOpaque(name.toBytes())), decoder);
        } catch (NfsException e) {
            throw new NfsException(e.status(), name.toString());
        }
    }

    @Override
    public RemoteNode lookUp(FileName name) throws IOException {
        return callWithName(Procedure.LOOKUP, ChangeScope.lookingUp(name), _ -> {}, (in, _) -> getNode(in));
    }

    /** Looks up each name in turn. */
    public RemoteNode follow(List<FileName> path) throws IOException {
        RemoteNode node = this;
        for (int depth = 0; depth < path.size(); depth++) {
            try {
                node = node.lookUp(path.get(depth));
            } catch (NfsException e) {
                throw new NfsException(
                        e.status(),
                        "cannot look up " + path.get(depth) + (depth == 0 ? "" : " in " + path.get(depth - 1)));
            }
        }
        return node;
    }

    @Override
    public Node parent() throws IOException {
        Consumer<RpcRequest> dots = request -> request.head.putString("..");
        return handle.equals(remote.top)
                ? this
                : calls.call(Procedure.LOOKUP, handle, ChangeScope.lookingUp(), dots, (in, _) -> getNode(in));
    }

    @Override
    public boolean list(long after, Visitor visitor) throws IOException {
        return new DirectoryReader(remote, this, false)
                .run(after, entry -> visitor.visit(entry.name(), entry.fileId(), entry.cookie()));
    }

    /** Lists with attributes. Where the server leaves them out, they are asked for. */
    public void list(NfsClient.Lister lister) throws IOException {
        new DirectoryReader(remote, this, true).run(0, entry -> {
            FileAttributes attributes = entry.attributes();
            try {
                attributes =
                        attributes != null ? attributes : lookUp(entry.name()).attributes();
            } catch (NfsException removedOrHidden) {
                // The name alone is still worth having.
            }
            lister.accept(entry.name(), Optional.ofNullable(attributes));
            return true;
        });
    }

    @Override
    public long read(long offset, MemorySegment target) throws IOException {
        return new Download(remote, handle, ByteSink.of(target)).run(offset, target.byteSize(), Long.MAX_VALUE);
    }

    public long download(ByteSink sink) throws IOException {
        return new Download(remote, handle, sink)
                .run(0, Long.MAX_VALUE, attributes().size());
    }

    /** The bytes are durable when this returns. */
    @Override
    public void write(long offset, MemorySegment source) throws IOException {
        WriteBatch.upload(this, offset, ByteSource.of(source), _ -> {});
    }

    public long upload(ReadableByteChannel source, LongConsumer progress) throws IOException {
        return WriteBatch.upload(this, 0, ByteSource.of(source, _ -> {}), progress);
    }

    /** The target comes in a Reply chunk if it is long, as with Linux's client. */
    @Override
    public byte[] readLink() throws IOException {
        Consumer<RpcRequest> limit = request -> request.replyLimit = Export.MAX_LINK_TARGET + RpcRequest.SHORT_REPLY;
        return calls.query(Procedure.READLINK, handle, limit, in -> in.getOpaque(RpcRequest.MAX_REPLY));
    }

    @Override
    public void change(AttributeChanges changes) throws IOException {
        Consumer<RpcRequest> unguarded = request -> {
            Nfs3Types.putChanges(request.head, changes);
            request.head.putBoolean(false);
        };
        calls.call(Procedure.SETATTR, handle, ChangeScope.attributes(this), unguarded, (_, _) -> true);
    }

    @Override
    public Node create(FileName name, NewFile file) throws IOException {
        if (file.target().length > Export.MAX_LINK_TARGET) {
            throw new NfsException(NfsStatus.NAME_TOO_LONG, "the target of " + name);
        }
        if (file.type() == FileType.REGULAR) {
            return createRegular(name, file.attributes());
        }
        Procedure procedure = file.type() == FileType.DIRECTORY
                ? Procedure.MKDIR
                : file.type() == FileType.SYMBOLIC_LINK ? Procedure.SYMLINK : Procedure.MKNOD;
        return make(procedure, name, out -> {
            Nfs3Types.putChanges(
                    procedure == Procedure.MKNOD ? out.putInt(Nfs3Types.codeOf(file.type())) : out,
                    withUsualMode(file.attributes(), file.type()));
            switch (file.type()) {
                case SYMBOLIC_LINK -> out.putOpaque(file.target());
                case BLOCK_DEVICE, CHARACTER_DEVICE -> out.putInt(file.major()).putInt(file.minor());
                default -> {}
            }
        });
    }

    /**
     * The create is GUARDED, which every server has and which carries the mode. After an EXCLUSIVE one the mode would
     * follow as a chmod, and override what a default ACL allows. To recognize its own file when the call is repeated
     * across a restart of the server, the client stamps the times with a verifier, as a server does for EXCLUSIVE.
     */
    private Node createRegular(FileName name, AttributeChanges wanted) throws IOException {
        long verifier = ThreadLocalRandom.current().nextLong();
        int mode = withUsualMode(wanted, FileType.REGULAR).mode().orElseThrow();
        boolean changesOwner = wanted.uid().isPresent() || wanted.gid().isPresent();
        // The rights are not meant for the owner and group that the file has at first.
        AttributeChanges first = AttributeChanges.none().withMode(changesOwner ? mode & 0700 : mode);
        AttributeChanges initial = remote.setsTimes ? DirectoryAccess.stamped(first, verifier) : first;
        Node made;
        try {
            made = make(Procedure.CREATE, name, out -> Nfs3Types.putChanges(out.putInt(Nfs3Types.GUARDED), initial));
        } catch (NfsException e) {
            if (e.status() != NfsStatus.EXISTS) {
                throw e;
            }
            made = lookUp(name);
            if (!DirectoryAccess.isStamped(made.attributes(), verifier, 0)) {
                throw e;
            }
        }
        AttributeChanges rest = changesOwner ? wanted.withMode(mode) : sizeOf(wanted);
        made.change(rest.withAccessed(wanted.accessed().orElse(AttributeChanges.NOW))
                .withModified(wanted.modified().orElse(AttributeChanges.NOW)));
        return made;
    }

    private static AttributeChanges sizeOf(AttributeChanges wanted) {
        return wanted.size().isPresent()
                ? AttributeChanges.none().withSize(wanted.size().getAsLong())
                : AttributeChanges.none();
    }

    private static AttributeChanges withUsualMode(AttributeChanges wanted, FileType type) {
        return wanted.withMode(wanted.mode().orElse(type == FileType.DIRECTORY ? 0755 : 0644));
    }

    private Node make(Procedure procedure, FileName name, Consumer<XdrWriter> more) throws IOException {
        Optional<RemoteNode> made = callWithName(
                procedure,
                ChangeScope.entries(this, name),
                more,
                (in, _) -> in.getBoolean() ? Optional.of(getNode(in)) : Optional.empty());
        return made.isPresent() ? made.get() : lookUp(name);
    }

    @Override
    public void link(FileName name, Node file) throws IOException {
        try {
            calls.call(
                    Procedure.LINK,
                    remote.own(file).handle,
                    ChangeScope.entries(this, name),
                    request -> request.head.putOpaque(handle.toBytes()).putOpaque(name.toBytes()),
                    (_, _) -> true);
        } catch (NfsException e) {
            throw new NfsException(e.status(), name.toString());
        }
    }

    @Override
    public void remove(FileName name) throws IOException {
        Procedure procedure = lookUp(name).attributes().isDirectory() ? Procedure.RMDIR : Procedure.REMOVE;
        callWithName(procedure, ChangeScope.entries(this, name), _ -> {}, (_, _) -> true);
    }

    @Override
    public void rename(FileName name, Node directory, FileName newName) throws IOException {
        byte[] target = remote.own(directory).handle.toBytes();
        callWithName(
                Procedure.RENAME,
                ChangeScope.rename(this, name, remote.own(directory), newName),
                out -> out.putOpaque(target).putOpaque(newName.toBytes()),
                (_, _) -> true);
    }
}
