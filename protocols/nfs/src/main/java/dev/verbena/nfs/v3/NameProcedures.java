package dev.verbena.nfs.v3;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Permissions;
import dev.verbena.nfs.v3.CallContext.Where;
import java.io.IOException;
import java.util.OptionalLong;
import java.util.function.Predicate;

/** The procedures that find, make, move and remove names. */
final class NameProcedures {
    private NameProcedures() {}

    static void lookUp(CallContext call) throws IOException {
        Where where = call.where();
        Node directory = call.open(where.handle());
        DirectoryAccess.require(call.caller, directory, directory.attributes(), Permissions.EXECUTE);
        Node found = switch (CallContext.dots(where.name())) {
            case 1 -> directory;
            case 2 -> call.keep(directory.parent());
            default -> call.keep(directory.lookUp(CallContext.check(where.name(), NfsStatus.INVALID)));
        };
        call.out.putOpaque(found.handle().toBytes());
        call.putAttributesOf(found);
        call.putAttributesOf(directory);
    }

    static void create(CallContext call) throws IOException {
        Where where = call.where();
        int how = call.in.getAtMost(Nfs3Types.EXCLUSIVE);
        NewFile blank = NewFile.of(FileType.REGULAR);
        if (how == Nfs3Types.EXCLUSIVE) {
            long verifier = call.in.getLong();
            NewFile stamped = blank.withAttributes(DirectoryAccess.stamped(AttributeChanges.none(), verifier));
            make(call, where, stamped, file -> DirectoryAccess.isStamped(file, verifier, 0));
            return;
        }
        AttributeChanges initial = Nfs3Types.getChanges(call.in);
        Predicate<FileAttributes> acceptable = file -> how == Nfs3Types.UNCHECKED && file.type() == FileType.REGULAR;
        make(call, where, blank.withAttributes(initial), acceptable);
    }

    static void makeDirectory(CallContext call) throws IOException {
        Where where = call.where();
        makeNew(call, where, NewFile.of(FileType.DIRECTORY).withAttributes(Nfs3Types.getChanges(call.in)));
    }

    static void makeSymbolicLink(CallContext call) throws IOException {
        Where where = call.where();
        AttributeChanges initial = Nfs3Types.getChanges(call.in);
        makeNew(call, where, NewFile.symbolicLink(call.getName()).withAttributes(initial));
    }

    static void makeNode(CallContext call) throws IOException {
        Where where = call.where();
        FileType type = Nfs3Types.typeOf(call.in.getInt()).orElse(FileType.REGULAR);
        NewFile file = switch (type) {
            case BLOCK_DEVICE, CHARACTER_DEVICE ->
                NewFile.of(type)
                        .withAttributes(Nfs3Types.getChanges(call.in))
                        .withDevice(call.in.getInt(), call.in.getInt());
            case SOCKET, FIFO -> NewFile.of(type).withAttributes(Nfs3Types.getChanges(call.in));
            case REGULAR, DIRECTORY, SYMBOLIC_LINK -> throw new NfsException(NfsStatus.BAD_TYPE);
        };
        makeNew(call, where, file);
    }

    private static void makeNew(CallContext call, Where where, NewFile file) throws IOException {
        make(call, where, file, _ -> false);
    }

    private static void make(CallContext call, Where where, NewFile file, Predicate<FileAttributes> acceptable)
            throws IOException {
        DirectoryAccess.Entry entry = call.open(where, NfsStatus.EXISTS);
        DirectoryAccess.Created created = call.export.directories.create(call.caller, entry, file, acceptable);
        Node node = call.keep(created.node());
        OptionalLong size = file.attributes().size();
        // As with open(2), a file that was there keeps all its attributes but the size.
        if (!created.isNew() && size.isPresent()) {
            Permissions.require(call.caller, node, node.attributes(), Permissions.WRITE);
            call.export.contents.change(
                    call, false, node, AttributeChanges.none().withSize(size.getAsLong()), null);
        }
        call.out.putBoolean(true).putOpaque(node.handle().toBytes());
        call.putAttributesOf(node);
        call.putChange(entry.change());
    }

    static void remove(CallContext call, boolean directory) throws IOException {
        Where where = call.where();
        NfsStatus forDots = directory && CallContext.dots(where.name()) == 2 ? NfsStatus.EXISTS : NfsStatus.INVALID;
        DirectoryAccess.Entry entry = call.open(where, forDots);
        call.export.directories.remove(call.caller, entry, file -> file.isDirectory() == directory);
        call.putChange(entry.change());
    }

    static void rename(CallContext call) throws IOException {
        Where source = call.where();
        Where target = call.where();
        DirectoryAccess.Entry from = call.open(source, NfsStatus.INVALID);
        DirectoryAccess.Entry to = call.open(target, NfsStatus.INVALID);
        call.export.directories.rename(call.caller, from, to);
        call.putChange(from.change());
        call.putChange(to.change());
    }

    static void link(CallContext call) throws IOException {
        byte[] handle = call.handle();
        Where where = call.where();
        Node file = call.open(handle);
        DirectoryAccess.Entry entry = call.open(where, NfsStatus.EXISTS);
        call.export.directories.link(call.caller, entry, file);
        call.putAttributesOf(file);
        call.putChange(entry.change());
    }
}
