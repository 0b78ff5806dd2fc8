package dev.verbena.nfs.client;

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
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Request;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.v3.Types;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A file on a server. It holds only its handle, so each method is a call, and there is nothing to close. Thread-safe. */
public final class RemoteNode implements Node {
    private static final int ACCESS_ROOM = 512;
    private static final int LISTING_BYTES = Request.MAX_REPLY - ACCESS_ROOM;

    private final Remote remote;
    private final Calls calls;
    private final FileHandle handle;

    RemoteNode(Remote remote, FileHandle handle) {
        this.remote = remote;
        this.calls = remote.calls;
        this.handle = handle;
    }

    static FileHandle getHandle(XdrReader in) {
        byte[] bytes = in.getOpaque(FileHandle.MAX_BYTES);
        if (bytes.length == 0) {
            throw new XdrException("a file handle is empty");
        }
        return FileHandle.fromBytes(bytes);
    }

    boolean belongsTo(Remote mount) {
        return remote.equals(mount);
    }

    @Override
    public FileHandle handle() {
        return handle;
    }

    @Override
    public FileAttributes attributes() throws IOException {
        return calls.call(Procedure.GETATTR, handle, null, _ -> {}, (in, _) -> Types.getAttributes(in));
    }

    private <T> T callWithName(Procedure procedure, FileName name, Consumer<XdrWriter> more, Calls.Decoder<T> decoder)
            throws IOException {
        return calls.call(
                procedure, handle, name, request -> more.accept(request.head.putOpaque(name.toBytes())), decoder);
    }

    @Override
    public RemoteNode lookUp(FileName name) throws IOException {
        return remote.node(callWithName(Procedure.LOOKUP, name, _ -> {}, (in, _) -> getHandle(in)));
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
        return remote.isTop(handle)
                ? this
                : remote.node(calls.call(
                        Procedure.LOOKUP,
                        handle,
                        null,
                        request -> request.head.putString(".."),
                        (in, _) -> getHandle(in)));
    }

    @Override
    public boolean list(long after, Visitor visitor) throws IOException {
        return list(Procedure.READDIR, after, entry -> visitor.visit(entry.name, entry.fileId, entry.cookie));
    }

    /** Lists with attributes. Where the server leaves them out, they are asked for. */
    public void list(NfsClient.Lister lister) throws IOException {
        list(Procedure.READDIRPLUS, 0, entry -> {
            FileAttributes attributes = entry.attributes;
            try {
                attributes =
                        attributes != null ? attributes : lookUp(entry.name).attributes();
            } catch (NfsException removedOrHidden) {
                // The name alone is still worth having.
            }
            lister.accept(entry.name, Optional.ofNullable(attributes));
            return true;
        });
    }

    private boolean list(Procedure procedure, long after, EntryVisitor visitor) throws IOException {
        for (Page page = new Page(List.of(), after, 0, false); !page.last; ) {
            Page before = page;
            page = calls.call(
                    procedure,
                    handle,
                    null,
                    request -> {
                        request.allowReplyOf(Request.MAX_REPLY);
                        request.head
                                .putLong(before.cookie)
                                .putLong(before.verifier)
                                .putInt(LISTING_BYTES);
                        if (procedure == Procedure.READDIRPLUS) {
                            request.head.putInt(LISTING_BYTES);
                        }
                    },
                    (in, _) -> getPage(in, procedure == Procedure.READDIRPLUS, before.cookie));
            for (Entry entry : page.entries) {
                if (!visitor.visit(entry)) {
                    return false;
                }
            }
        }
        return true;
    }

    private static Page getPage(XdrReader in, boolean plus, long after) {
        Types.getOptional(in);
        long verifier = in.getLong();
        long cookie = after;
        List<Entry> entries = new ArrayList<>();
        while (in.getBoolean()) {
            long fileId = in.getLong();
            byte[] name = in.getOpaque(Request.MAX_REPLY);
            cookie = in.getLong();
            FileAttributes attributes = plus ? Types.getOptional(in) : null;
            if (plus && in.getBoolean()) {
                getHandle(in);
            }
            if (FileName.isValid(name)) {
                entries.add(new Entry(FileName.of(name), fileId, cookie, attributes));
            }
        }
        boolean last = in.getBoolean();
        if (!last && cookie == after) {
            throw new XdrException("a listing does not advance");
        }
        return new Page(entries, cookie, verifier, last);
    }

    @Override
    public long read(long offset, MemorySegment target) throws IOException {
        return new Download(
                        remote,
                        handle,
                        (at, bytes) -> MemorySegment.copy(bytes, 0, target, at - offset, bytes.byteSize()))
                .run(offset, target.byteSize(), Long.MAX_VALUE);
    }

    public long download(WritableByteChannel target, LongConsumer progress) throws IOException {
        Download.Sink sink = (at, bytes) -> {
            for (ByteBuffer left = bytes.asByteBuffer(); left.hasRemaining(); ) {
                target.write(left);
            }
            progress.accept(at + bytes.byteSize());
        };
        return new Download(remote, handle, sink)
                .run(0, Long.MAX_VALUE, attributes().size());
    }

    /** The bytes are durable when this returns. */
    @Override
    public void write(long offset, MemorySegment source) throws IOException {
        Upload.Source slices = (at, into) -> {
            long count = Math.min(into.byteSize(), source.byteSize() - (at - offset));
            MemorySegment.copy(source, at - offset, into, 0, count);
            return (int) count;
        };
        new Upload(remote, handle, slices, _ -> {}).run(offset);
    }

    public long upload(ReadableByteChannel source, LongConsumer progress) throws IOException {
        Upload.Source stream = (_, into) -> {
            ByteBuffer room = into.asByteBuffer();
            for (int count = 0; count >= 0 && room.hasRemaining(); ) {
                count = source.read(room);
            }
            return room.position();
        };
        return new Upload(remote, handle, stream, progress).run(0);
    }

    /** The target comes in a Reply chunk if it is long, as with Linux's client. */
    @Override
    public byte[] readLink() throws IOException {
        return calls.call(
                Procedure.READLINK,
                handle,
                null,
                request -> request.allowReplyOf(Export.MAX_LINK_TARGET + ACCESS_ROOM),
                (in, _) -> {
                    Types.getOptional(in);
                    return in.getOpaque(Request.MAX_REPLY);
                });
    }

    @Override
    public void change(AttributeChanges changes) throws IOException {
        Consumer<Request> unguarded = request -> {
            Types.putChanges(request.head, changes);
            request.head.putBoolean(false);
        };
        calls.call(Procedure.SETATTR, handle, null, unguarded, (_, _) -> true);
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
            Types.putChanges(
                    procedure == Procedure.MKNOD ? out.putInt(Types.codeOf(file.type())) : out,
                    withUsualMode(file.attributes(), file.type()));
            switch (file.type()) {
                case SYMBOLIC_LINK -> out.putOpaque(file.target());
                case BLOCK_DEVICE, CHARACTER_DEVICE -> out.putInt(file.major()).putInt(file.minor());
                default -> {}
            }
        });
    }

    /** An exclusive create can be repeated even across a restart of the server. Its attributes follow in a second call. */
    private Node createRegular(FileName name, AttributeChanges wanted) throws IOException {
        long verifier = ThreadLocalRandom.current().nextLong();
        Node made =
                make(Procedure.CREATE, name, out -> out.putInt(Types.EXCLUSIVE).putLong(verifier));
        made.change(withUsualMode(wanted, FileType.REGULAR)
                .withAccessed(wanted.accessed().orElse(AttributeChanges.NOW))
                .withModified(wanted.modified().orElse(AttributeChanges.NOW)));
        return made;
    }

    private static AttributeChanges withUsualMode(AttributeChanges wanted, FileType type) {
        return wanted.withMode(wanted.mode().orElse(type == FileType.DIRECTORY ? 0755 : 0644));
    }

    private Node make(Procedure procedure, FileName name, Consumer<XdrWriter> more) throws IOException {
        Optional<FileHandle> made = callWithName(
                procedure, name, more, (in, _) -> in.getBoolean() ? Optional.of(getHandle(in)) : Optional.empty());
        return made.isPresent() ? remote.node(made.get()) : lookUp(name);
    }

    @Override
    public void link(FileName name, Node file) throws IOException {
        calls.call(
                Procedure.LINK,
                remote.own(file).handle,
                name,
                request -> request.head.putOpaque(handle.toBytes()).putOpaque(name.toBytes()),
                (_, _) -> true);
    }

    @Override
    public void remove(FileName name) throws IOException {
        callWithName(
                lookUp(name).attributes().isDirectory() ? Procedure.RMDIR : Procedure.REMOVE,
                name,
                _ -> {},
                (_, _) -> true);
    }

    @Override
    public void rename(FileName name, Node directory, FileName newName) throws IOException {
        byte[] target = remote.own(directory).handle.toBytes();
        callWithName(Procedure.RENAME, name, out -> out.putOpaque(target).putOpaque(newName.toBytes()), (_, _) -> true);
    }

    private record Entry(
            FileName name,
            long fileId,
            long cookie,
            @Nullable FileAttributes attributes) {}

    private record Page(List<Entry> entries, long cookie, long verifier, boolean last) {}

    private interface EntryVisitor {
        boolean visit(Entry entry) throws IOException;
    }
}
