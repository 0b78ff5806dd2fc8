package dev.verbena.nfs.v3;

import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Instant;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The procedures that take one file: on its attributes, its data, and the limits and room of its file system. */
final class FileProcedures {
    /** The attributes, the count, the end-of-file flag and the data's length. */
    private static final int BEFORE_READ_DATA = Integer.BYTES + Nfs3Types.ATTRIBUTES_BYTES + 3 * Integer.BYTES;

    private static final int BLOCK = 4096;
    private static final int PREFERRED_LISTING = 64 * 1024;

    /** Hard links, symbolic links, the same limits everywhere, and times that can be set. */
    private static final int PROPERTIES = 0x1B;

    private FileProcedures() {}

    static void getAttributes(CallContext call) throws IOException {
        Nfs3Types.putAttributes(call.out, call.open(call.handle()).attributes());
    }

    static void setAttributes(CallContext call) throws IOException {
        byte[] handle = call.handle();
        AttributeChanges changes = Nfs3Types.getChanges(call.in);
        boolean guarded = call.in.getBoolean();
        long expected = guarded ? call.in.getLong() : 0;
        Predicate<Instant> guard = guarded ? changed -> Nfs3Types.encode(changed) == expected : null;
        call.putChange(call.export.contents.change(call, false, call.open(handle), changes, guard));
    }

    static void access(CallContext call) throws IOException {
        byte[] handle = call.handle();
        int asked = call.in.getInt();
        Node node = call.open(handle);
        FileAttributes file = node.attributes();
        Nfs3Types.putOptional(call.out, file);
        call.out.putInt(asked & call.export.rights(call.caller, node, file));
    }

    static void readLink(CallContext call) throws IOException {
        Node link = call.open(call.handle());
        byte[] target = call.export.contents.readLink(link);
        call.putAttributesOf(link);
        call.out.putPlaceable(target);
    }

    /** Reads the data of a READ to its place in the reply, behind the status, if it is cached. It throws for a count above the limit. */
    static @Nullable Node readCached(Export export, RpcCall call) {
        XdrReader in = new XdrReader(call.in().rest());
        byte[] handle = in.getOpaque(FileHandle.MAX_BYTES);
        long offset = in.getLong();
        int count = in.getAtMost(call.peer().nonBlockingReadLimit);
        return export.cachedReads.read(handle, offset, call.out().ahead(Integer.BYTES + BEFORE_READ_DATA, count));
    }

    /** The attributes are always there, because Linux predicts where the data starts. */
    static void read(CallContext call) throws IOException {
        byte[] handle = call.handle();
        long offset = call.in.getLong();
        int wanted = (int) Math.min(call.in.getUnsigned(), Rpc.MAX_DATA);
        Node node = call.open(handle);
        int count = call.export.contents.read(call, false, node, offset, call.out.ahead(BEFORE_READ_DATA, wanted));
        FileAttributes file = node.attributes();
        Nfs3Types.putOptional(call.out, file);
        call.out.putInt(count).putBoolean(count < wanted || offset < 0 || offset + count >= file.size());
        call.out.putPlaced(count);
    }

    static void write(CallContext call) throws IOException {
        byte[] handle = call.handle();
        long offset = call.in.getLong();
        long count = call.in.getUnsigned();
        boolean stable = call.in.getAtMost(Nfs3Types.FILE_SYNC) != Nfs3Types.UNSTABLE;
        MemorySegment data = call.in.getSlice();
        XdrException.require(count == data.byteSize(), "the count is not the length of the data");
        Node node = call.open(handle);
        long verifier = call.export.writeVerifier();
        call.putChange(call.export.contents.write(call, false, node, offset, data, stable));
        call.out
                .putInt((int) count)
                .putInt(stable ? Nfs3Types.FILE_SYNC : Nfs3Types.UNSTABLE)
                .putLong(verifier);
    }

    static void commit(CallContext call) throws IOException {
        byte[] handle = call.handle();
        call.in.skip(Long.BYTES + Integer.BYTES);
        Node node = call.open(handle);
        call.export.contents.commit(node);
        Nfs3Types.putChange(call.out, null, Export.attributesIfAny(node));
        call.out.putLong(call.export.writeVerifier());
    }

    static void statistics(CallContext call) throws IOException {
        call.putAttributesOf(call.open(call.handle()));
        Volume.Space space = call.export.volume.space();
        call.out.putLong(space.totalBytes()).putLong(space.freeBytes()).putLong(space.usableBytes());
        call.out.putLong(space.totalFiles()).putLong(space.freeFiles()).putLong(space.freeFiles());
        // For how many seconds these stay the same.
        call.out.putInt(0);
    }

    static void information(CallContext call) throws IOException {
        call.putAttributesOf(call.open(call.handle()));
        for (int direction = 0; direction < 2; direction++) {
            call.out.putInt(Rpc.MAX_DATA).putInt(Rpc.MAX_DATA).putInt(BLOCK);
        }
        call.out.putInt(PREFERRED_LISTING).putLong(Long.MAX_VALUE);
        call.out.putLong(Nfs3Types.encode(Instant.EPOCH.plusNanos(1))).putInt(PROPERTIES);
    }

    static void pathLimits(CallContext call) throws IOException {
        call.putAttributesOf(call.open(call.handle()));
        call.out.putInt(Export.MAX_LINKS).putInt(FileName.MAX_BYTES);
        // Long names are refused, only root gives files away, and case counts and is kept.
        call.out.putBoolean(true).putBoolean(true).putBoolean(false).putBoolean(true);
    }
}
