package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.ShareReservation;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.v3.Nfs3Types;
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

    static void access(CompoundContext context) throws IOException {
        int asked = context.in.getInt();
        FileAttributes file = context.file().attributes();
        context.out
                .putInt(asked & Export.applicableRights(file))
                .putInt(asked & context.export.rights(context.caller, context.file(), file));
    }

    static void getAttributes(CompoundContext context) throws IOException {
        Set<Attribute> wanted = AttributeBitmap.decode(context.in).toRead();
        new AttributeEncoder(context, context.file()).encode(context.out, wanted);
    }

    /** Compares attributes, for VERIFY and NVERIFY. */
    static boolean hasAttributes(CompoundContext context) throws IOException {
        AttributeBitmap named = AttributeBitmap.decode(context.in);
        MemorySegment expected = context.in.getSlice();
        Node file = context.file();
        Nfs4Status.ATTRNOTSUPP.when(named.hasOthers());
        Nfs4Status.INVAL.when(named.known().contains(Attribute.RDATTR_ERROR));
        XdrWriter actual = new XdrWriter(ATTRIBUTE_BYTES);
        new AttributeEncoder(context, file).encodeValues(actual, named.toRead());
        return actual.written().mismatch(expected) < 0;
    }

    static void setAttributes(CompoundContext context) throws IOException {
        StateId id = context.getStateId();
        SettableAttributes settings = SettableAttributes.decode(context.in);
        Node file = context.file();
        // A change of size counts as a write (18.30.3).
        boolean opened = settings.changes().size().isPresent() && admit(context, id, ShareReservation.WRITE);
        context.export.contents.change(context, opened, file, settings.changes(), null);
        AttributeBitmap.encode(context.out, settings.named());
    }

    private static boolean admit(CompoundContext context, StateId id, int access) {
        return context.states.admit(context.client(), context.caller.uid(), id, context.handle(), access);
    }

    static void read(CompoundContext context) throws IOException {
        StateId id = context.getStateId();
        long offset = context.in.getLong();
        // A word more than there is room for shows that the reply would be too long.
        int wanted = (int) Math.min(context.in.getUnsigned(), Math.min(Rpc.MAX_DATA, context.room() + Integer.BYTES));
        Node file = context.file();
        boolean opened = admit(context, id, ShareReservation.READ);
        int count = context.export.contents.read(
                context, opened, file, offset, context.out.ahead(BEFORE_READ_DATA, wanted));
        context.out.putBoolean(count < wanted
                || offset < 0
                || offset + count >= file.attributes().size());
        context.out.putPlaced(count);
    }

    static void write(CompoundContext context) throws IOException {
        StateId id = context.getStateId();
        long offset = context.in.getLong();
        boolean stable = context.in.getAtMost(Nfs3Types.FILE_SYNC) != Nfs3Types.UNSTABLE;
        MemorySegment data = context.in.getSlice();
        Node file = context.file();
        long verifier = context.export.writeVerifier();
        context.export.contents.write(context, admit(context, id, ShareReservation.WRITE), file, offset, data, stable);
        context.out
                .putInt((int) data.byteSize())
                .putInt(stable ? Nfs3Types.FILE_SYNC : Nfs3Types.UNSTABLE)
                .putLong(verifier);
    }

    static void commit(CompoundContext context) throws IOException {
        context.in.skip(Long.BYTES + Integer.BYTES);
        context.export.contents.commit(context.file());
        context.out.putLong(context.export.writeVerifier());
    }
}
