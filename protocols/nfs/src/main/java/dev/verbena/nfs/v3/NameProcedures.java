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
import java.io.IOException;
import java.util.function.Predicate;

/** The procedures that find, make, move and remove names. */
final class NameProcedures {
    private NameProcedures() {}

    static void lookUp(CallContext call) throws IOException {
        byte[] handle = call.handle();
        byte[] name = call.name();
        Node directory = call.open(handle);
        DirectoryAccess.require(call.caller, directory, directory.attributes(), Permissions.EXECUTE);
        Node found = switch (CallContext.dots(name)) {
            case 1 -> directory;
            case 2 -> call.keep(directory.parent());
            default -> call.keep(directory.lookUp(CallContext.check(name, NfsStatus.INVALID)));
        };
        call.out.putOpaque(found.handle().toBytes());
        call.putAttributesOf(found);
        call.putAttributesOf(directory);
    }

    static void create(CallContext call) throws IOException {
        byte[] handle = call.handle();
        byte[] name = call.name();
        int how = call.in.getAtMost(Nfs3Types.EXCLUSIVE);
        NewFile blank = NewFile.of(FileType.REGULAR);
        if (how == Nfs3Types.EXCLUSIVE) {
            long verifier = call.in.getLong();
            NewFile stamped = blank.withAttributes(DirectoryAccess.stamped(AttributeChanges.none(), verifier));
            putMade(call, make(call, handle, name, stamped, file -> DirectoryAccess.isStamped(file, verifier, 0)));
            return;
        }
        AttributeChanges initial = Nfs3Types.getChanges(call.in);
        Predicate<FileAttributes> acceptable = file -> how == Nfs3Types.UNCHECKED && file.type() == FileType.REGULAR;
        DirectoryAccess.Created created = make(call, handle, name, blank.withAttributes(initial), acceptable);
        // As with open(2), a file that was there keeps all its attributes but the size.
        if (!created.isNew() && initial.size().isPresent()) {
            Permissions.require(call.caller, created.node(), created.node().attributes(), Permissions.WRITE);
            AttributeChanges size =
                    AttributeChanges.none().withSize(initial.size().getAsLong());
            call.export.contents.change(call.caller, false, created.node(), size, null, call.newChange());
        }
        putMade(call, created);
    }

    static void makeDirectory(CallContext call) throws IOException {
        byte[] handle = call.handle();
        byte[] name = call.name();
        makeNew(call, handle, name, NewFile.of(FileType.DIRECTORY).withAttributes(Nfs3Types.getChanges(call.in)));
    }

    static void makeSymbolicLink(CallContext call) throws IOException {
        byte[] handle = call.handle();
        byte[] name = call.name();
        AttributeChanges initial = Nfs3Types.getChanges(call.in);
        makeNew(call, handle, name, NewFile.symbolicLink(call.name()).withAttributes(initial));
    }

    static void makeNode(CallContext call) throws IOException {
        byte[] handle = call.handle();
        byte[] name = call.name();
        FileType type = Nfs3Types.typeOf(call.in.getInt()).orElse(FileType.REGULAR);
        NewFile file = switch (type) {
            case BLOCK_DEVICE, CHARACTER_DEVICE ->
                NewFile.of(type)
                        .withAttributes(Nfs3Types.getChanges(call.in))
                        .withDevice(call.in.getInt(), call.in.getInt());
            case SOCKET, FIFO -> NewFile.of(type).withAttributes(Nfs3Types.getChanges(call.in));
            case REGULAR, DIRECTORY, SYMBOLIC_LINK -> throw new NfsException(NfsStatus.BAD_TYPE);
        };
        makeNew(call, handle, name, file);
    }

    private static void makeNew(CallContext call, byte[] handle, byte[] name, NewFile file) throws IOException {
        putMade(call, make(call, handle, name, file, _ -> false));
    }

    private static DirectoryAccess.Created make(
            CallContext call, byte[] handle, byte[] name, NewFile file, Predicate<FileAttributes> acceptable)
            throws IOException {
        DirectoryAccess.Created created = call.export.directories.create(
                call.caller,
                call.open(handle),
                CallContext.check(name, NfsStatus.EXISTS),
                file,
                acceptable,
                call.firstChange);
        call.keep(created.node());
        return created;
    }

    private static void putMade(CallContext call, DirectoryAccess.Created created) {
        call.out.putBoolean(true).putOpaque(created.node().handle().toBytes());
        call.putAttributesOf(created.node());
        call.putChange(call.firstChange);
    }

    static void remove(CallContext call, boolean directory) throws IOException {
        byte[] handle = call.handle();
        byte[] name = call.name();
        NfsStatus forDots = directory && CallContext.dots(name) == 2 ? NfsStatus.EXISTS : NfsStatus.INVALID;
        DirectoryAccess.Check rightType = file -> {
            if (file.isDirectory() != directory) {
                throw new NfsException(directory ? NfsStatus.NOT_DIRECTORY : NfsStatus.IS_DIRECTORY);
            }
        };
        call.export.directories.remove(
                call.caller, call.open(handle), CallContext.check(name, forDots), rightType, call.firstChange);
        call.putChange(call.firstChange);
    }

    static void rename(CallContext call) throws IOException {
        byte[] fromHandle = call.handle();
        byte[] fromName = call.name();
        byte[] toHandle = call.handle();
        byte[] toName = call.name();
        call.export.directories.rename(
                call.caller,
                new DirectoryAccess.Entry(
                        call.open(fromHandle), CallContext.check(fromName, NfsStatus.INVALID), call.firstChange),
                new DirectoryAccess.Entry(
                        call.open(toHandle), CallContext.check(toName, NfsStatus.INVALID), call.secondChange));
        call.putChange(call.firstChange);
        call.putChange(call.secondChange);
    }

    static void link(CallContext call) throws IOException {
        byte[] fileHandle = call.handle();
        byte[] handle = call.handle();
        byte[] name = call.name();
        Node file = call.open(fileHandle);
        call.export.directories.link(
                call.caller, call.open(handle), CallContext.check(name, NfsStatus.EXISTS), file, call.firstChange);
        call.putAttributesOf(file);
        call.putChange(call.firstChange);
    }
}
