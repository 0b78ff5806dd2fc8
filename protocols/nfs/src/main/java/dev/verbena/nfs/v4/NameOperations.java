package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.Permissions;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;

/** The operations that find, make, move and remove names. */
final class NameOperations {
    private static final int MAX_HANDLE = 128;

    private NameOperations() {}

    /** The table of 15.2 has no status for a caller who may not have the root. Linux's server also goes beyond it. */
    static void putRoot(CompoundContext context) throws IOException {
        try {
            context.moveTo(context.export.root(context.caller));
        } catch (NfsException e) {
            Nfs4Status.ACCESS.when(context.caller.localUser() != null && e.status() == NfsStatus.ACCESS_DENIED);
            throw e;
        }
    }

    static void putHandle(CompoundContext context) throws IOException {
        FileHandle handle = Export.handleOf(context.in.getOpaque(MAX_HANDLE));
        try {
            if (context.cachedFile != null) {
                context.moveTo(context.cachedFile);
            } else if (context.states.hasOpen(context.client(), handle)) {
                context.moveTo(context.export.reopen(handle));
            } else {
                context.moveTo(context.export.open(context.caller, handle));
            }
        } catch (NfsException e) {
            if (e.status() == NfsStatus.STALE) {
                context.states.onStale(context.client(), handle);
            }
            throw e;
        }
    }

    static void lookUp(CompoundContext context) throws IOException {
        byte[] name = context.getName();
        context.moveTo(context.export.directories.lookUp(context.caller, context.file(), CompoundContext.check(name)));
    }

    static void lookUpParent(CompoundContext context) throws IOException {
        Node directory = context.file();
        DirectoryAccess.require(context.caller, directory, directory.attributes(), Permissions.EXECUTE);
        context.moveTo(directory.parent());
        Nfs4Status.NOENT.when(context.handle().equals(directory.handle()));
    }

    static void securityOfEntry(CompoundContext context) throws IOException {
        lookUp(context);
        putSecurity(context);
    }

    static void security(CompoundContext context) throws IOException {
        if (context.in.getBoolean()) {
            lookUpParent(context);
        }
        context.file();
        putSecurity(context);
    }

    /** The current file is used up (2.6.3.1.1.8). */
    private static void putSecurity(CompoundContext context) {
        context.out.putInt(1).putInt(Rpc.AUTH_SYS);
        context.forgetFile();
    }

    static void create(CompoundContext context) throws IOException {
        XdrReader in = context.in;
        FileType type = Nfs3Types.typeOf(in.getInt()).orElse(FileType.REGULAR);
        NewFile blank = switch (type) {
            case SYMBOLIC_LINK -> NewFile.symbolicLink(context.getName());
            case BLOCK_DEVICE, CHARACTER_DEVICE -> NewFile.of(type).withDevice(in.getInt(), in.getInt());
            case DIRECTORY, SOCKET, FIFO, REGULAR -> NewFile.of(type);
        };
        byte[] name = context.getName();
        SettableAttributes settings = SettableAttributes.decode(in);
        context.file();
        Nfs4Status.BADTYPE.when(type == FileType.REGULAR);
        DirectoryAccess.Entry entry = context.entry(name);
        NewFile file = blank.withAttributes(settings.changes());
        DirectoryAccess.Created created = context.export.directories.create(context.caller, entry, file, _ -> false);
        context.moveTo(created.node());
        context.putChange(entry.change());
        AttributeBitmap.encode(context.out, settings.named());
    }

    static void link(CompoundContext context) throws IOException {
        byte[] name = context.getName();
        Node file = context.savedFile();
        DirectoryAccess.Entry entry = context.entry(name);
        context.export.directories.link(context.caller, entry, file);
        context.putChange(entry.change());
    }

    static void remove(CompoundContext context) throws IOException {
        byte[] name = context.getName();
        DirectoryAccess.Entry entry = context.entry(name);
        context.export.directories.remove(context.caller, entry, _ -> true);
        context.putChange(entry.change());
    }

    static void rename(CompoundContext context) throws IOException {
        byte[] oldName = context.getName();
        byte[] newName = context.getName();
        Node source = context.savedFile();
        context.file();
        DirectoryAccess.Entry from = new DirectoryAccess.Entry(context, source, CompoundContext.check(oldName));
        DirectoryAccess.Entry to = context.entry(newName);
        try {
            context.export.directories.rename(context.caller, from, to);
        } catch (NfsException e) {
            // Both directories are such, so it is the file in the way that has the wrong type (18.26.3).
            boolean bothAreDirectories =
                    to.change().before != null && to.change().before.isDirectory();
            Nfs4Status.EXIST.when(bothAreDirectories
                    && (e.status() == NfsStatus.IS_DIRECTORY || e.status() == NfsStatus.NOT_DIRECTORY));
            throw e;
        }
        context.putChange(from.change());
        context.putChange(to.change());
    }
}
