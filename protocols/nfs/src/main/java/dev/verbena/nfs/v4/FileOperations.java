package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Change;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.state.Refusal;
import dev.verbena.nfs.state.Share;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.state.Status;
import dev.verbena.nfs.v3.Types;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Set;

/** The operations on the current file's attributes and data. */
final class FileOperations {
    /** The end-of-file flag, and the data's length. */
    private static final int BEFORE_READ_DATA = 2 * Integer.BYTES;

    /** Enough for all attributes at once. */
    private static final int ATTRIBUTE_BYTES = 1024;

    private FileOperations() {}

    static void access(Context context) throws Refusal, IOException {
        int asked = context.in.getInt();
        FileAttributes file = context.file().attributes();
        context.out
                .putInt(asked & Export.applicableRights(file))
                .putInt(asked & context.export.rights(context.caller, context.file(), file));
    }

    static void getAttributes(Context context) throws Refusal, IOException {
        Set<Attribute> wanted = Bitmap.decode(context.in).toRead();
        new Description(context, context.file()).encode(context.out, wanted);
    }

    /** Compares attributes, for VERIFY and NVERIFY. */
    static boolean hasAttributes(Context context) throws Refusal, IOException {
        Bitmap named = Bitmap.decode(context.in);
        MemorySegment expected = context.in.getSlice();
        Node file = context.file();
        Status.ATTRNOTSUPP.when(named.hasOthers());
        Status.INVAL.when(named.known().contains(Attribute.RDATTR_ERROR));
        XdrWriter actual = new XdrWriter(ATTRIBUTE_BYTES);
        new Description(context, file).encodeValues(actual, named.toRead());
        return actual.written().mismatch(expected) < 0;
    }

    static void setAttributes(Context context) throws Refusal, IOException {
        StateId id = context.getStateId();
        Settings settings = Settings.decode(context.in);
        Node file = context.file();
        // A change of size counts as a write (18.30.3).
        boolean opened = settings.changes().size().isPresent() && admit(context, id, Share.WRITE);
        context.export.contents.change(context.caller, opened, file, settings.changes(), null, new Change());
        Bitmap.encode(context.out, settings.named());
    }

    private static boolean admit(Context context, StateId id, int access) throws Refusal {
        return context.clients.holdings.admit(
                context.client(), context.caller.uid(), id, context.file().handle(), access);
    }

    static void read(Context context) throws Refusal, IOException {
        StateId id = context.getStateId();
        long offset = context.in.getLong();
        // A word more than there is room for shows that the reply would be too long.
        int wanted = (int) Math.min(context.in.getUnsigned(), Math.min(Rpc.MAX_DATA, context.room() + Integer.BYTES));
        Node file = context.file();
        int count = context.export.contents.read(
                context.caller,
                admit(context, id, Share.READ),
                file,
                offset,
                context.out.ahead(BEFORE_READ_DATA, wanted));
        context.out.putBoolean(count < wanted
                || offset < 0
                || offset + count >= file.attributes().size());
        context.out.putPlaced(count);
    }

    static void write(Context context) throws Refusal, IOException {
        StateId id = context.getStateId();
        long offset = context.in.getLong();
        boolean stable = context.in.getAtMost(Types.FILE_SYNC) != Types.UNSTABLE;
        MemorySegment data = context.in.getSlice();
        Node file = context.file();
        long verifier = context.export.writeVerifier();
        context.export.contents.write(
                context.caller, admit(context, id, Share.WRITE), file, offset, data, stable, new Change());
        context.out
                .putInt((int) data.byteSize())
                .putInt(stable ? Types.FILE_SYNC : Types.UNSTABLE)
                .putLong(verifier);
    }

    static void commit(Context context) throws Refusal, IOException {
        context.in.skip(Long.BYTES + Integer.BYTES);
        context.export.contents.commit(context.file());
        context.out.putLong(context.export.writeVerifier());
    }
}
