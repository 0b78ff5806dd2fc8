package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Change;
import dev.verbena.nfs.files.Directories;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.state.Refusal;
import dev.verbena.nfs.state.Status;
import dev.verbena.nfs.v3.Types;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;

/** The operations that find, make, move and remove names. */
final class NameOperations {
    private static final int MAX_HANDLE = 128;

    private NameOperations() {}

    /** The table of 15.2 has no status for a caller who may not have the root. Linux's server also goes beyond it. */
    static void putRoot(Context context) throws Refusal, IOException {
        try {
            context.moveTo(context.export.root(context.caller));
        } catch (NfsException e) {
            Status.ACCESS.when(context.caller.localUser() != null && e.status() == NfsStatus.ACCESS_DENIED);
            throw e;
        }
    }

    static void putHandle(Context context) throws IOException {
        FileHandle handle = Export.handleOf(context.in.getOpaque(MAX_HANDLE));
        try {
            context.moveTo(
                    context.clients.holdings.hasOpen(context.client(), handle)
                            ? context.export.reopen(handle)
                            : context.export.open(context.caller, handle));
        } catch (NfsException e) {
            if (e.status() == NfsStatus.STALE) {
                context.clients.holdings.onStale(context.client(), handle);
            }
            throw e;
        }
    }

    static void lookUp(Context context) throws Refusal, IOException {
        byte[] name = context.getName();
        context.moveTo(context.export.directories.lookUp(context.caller, context.file(), Context.check(name)));
    }

    static void lookUpParent(Context context) throws Refusal, IOException {
        Node directory = context.file();
        context.moveTo(context.export.directories.parent(context.caller, directory));
        Status.NOENT.when(context.file().handle().equals(directory.handle()));
    }

    static void securityOfEntry(Context context) throws Refusal, IOException {
        lookUp(context);
        putSecurity(context);
    }

    static void security(Context context) throws Refusal, IOException {
        if (context.in.getBoolean()) {
            lookUpParent(context);
        }
        context.file();
        putSecurity(context);
    }

    /** The current file is used up (2.6.3.1.1.8). */
    private static void putSecurity(Context context) {
        context.out.putInt(1).putInt(Rpc.AUTH_SYS);
        context.forgetFile();
    }

    static void create(Context context) throws Refusal, IOException {
        XdrReader in = context.in;
        FileType type = Types.typeOf(in.getInt()).orElse(FileType.REGULAR);
        NewFile blank = switch (type) {
            case SYMBOLIC_LINK -> NewFile.symbolicLink(context.getName());
            case BLOCK_DEVICE, CHARACTER_DEVICE -> NewFile.of(type).withDevice(in.getInt(), in.getInt());
            case DIRECTORY, SOCKET, FIFO, REGULAR -> NewFile.of(type);
        };
        byte[] name = context.getName();
        Settings settings = Settings.decode(in);
        Node directory = context.file();
        Status.BADTYPE.when(type == FileType.REGULAR);
        Change change = new Change();
        context.moveTo(context.export
                .directories
                .create(
                        context.caller,
                        directory,
                        Context.check(name),
                        blank.withAttributes(settings.changes()),
                        _ -> false,
                        change)
                .node());
        context.putChange(change);
        Bitmap.encode(context.out, settings.named());
    }

    static void link(Context context) throws Refusal, IOException {
        byte[] name = context.getName();
        Node file = context.savedFile();
        Change change = new Change();
        context.export.directories.link(context.caller, context.file(), Context.check(name), file, change);
        context.putChange(change);
    }

    static void remove(Context context) throws Refusal, IOException {
        byte[] name = context.getName();
        Change change = new Change();
        context.export.directories.remove(context.caller, context.file(), Context.check(name), _ -> {}, change);
        context.putChange(change);
    }

    static void rename(Context context) throws Refusal, IOException {
        byte[] oldName = context.getName();
        byte[] newName = context.getName();
        Node source = context.savedFile();
        Node target = context.file();
        Directories.Entry from = new Directories.Entry(source, Context.check(oldName), new Change());
        Directories.Entry to = new Directories.Entry(target, Context.check(newName), new Change());
        try {
            context.export.directories.rename(context.caller, from, to);
        } catch (NfsException e) {
            // Both directories are such, so it is the file in the way that has the wrong type (18.26.3).
            boolean bothAreDirectories =
                    to.change().before != null && to.change().before.isDirectory();
            Status.EXIST.when(bothAreDirectories
                    && (e.status() == NfsStatus.IS_DIRECTORY || e.status() == NfsStatus.NOT_DIRECTORY));
            throw e;
        }
        context.putChange(from.change());
        context.putChange(to.change());
    }
}
