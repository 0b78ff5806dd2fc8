package dev.verbena.nfs.v3;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.Permissions;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One READDIR or READDIRPLUS. Cookies never lapse, so the verifier is always 0, and is not checked. */
final class Readdir {

    /** The end of the list, and the end-of-directory flag. */
    private static final int TAIL_BYTES = 2 * Integer.BYTES;

    private final CallContext call;
    private final XdrWriter out;
    private final Node directory;
    private final boolean plus;
    private final long cookie;
    private final long end;
    private boolean maySearch;
    private int entries;

    Readdir(CallContext call, boolean plus) throws IOException {
        this.call = call;
        this.plus = plus;
        out = call.out;
        byte[] handle = call.handle();
        cookie = call.in.getLong();
        // The verifier, and READDIRPLUS's hint of how much of the answer should be names.
        call.in.skip(plus ? Long.BYTES + Integer.BYTES : Long.BYTES);
        end = out.position() + Math.min(call.in.getUnsigned(), DirectoryAccess.MAX_LISTING_BYTES) - TAIL_BYTES;
        directory = call.open(handle);
    }

    void run() throws IOException {
        FileAttributes attributes = directory.attributes();
        maySearch = DirectoryAccess.require(call.caller, directory, attributes, Permissions.READ)
                .test(Permissions.EXECUTE);
        Nfs3Types.putOptional(out, attributes);
        out.putLong(0);
        boolean finished = addDots(attributes) && DirectoryAccess.list(directory, cookie, this::add);
        failIf(entries == 0 && (!finished || out.position() > end), NfsStatus.TOO_SMALL);
        out.putBoolean(false).putBoolean(finished);
    }

    private boolean addDots(FileAttributes own) throws IOException {
        if (cookie == 0 && !add(new byte[] {'.'}, own.fileId(), 1, null)) {
            return false;
        }
        if (cookie == 0 || cookie == 1) {
            try (Node parent = directory.parent()) {
                return add(new byte[] {'.', '.'}, parent.attributes().fileId(), DirectoryAccess.RESERVED_COOKIES, null);
            }
        }
        return true;
    }

    private boolean add(FileName name, long fileId, long cookie) throws IOException {
        try (Node entry = plus && maySearch ? lookUp(name) : null) {
            return add(name.toBytes(), fileId, cookie, entry);
        }
    }

    /** An entry may go without details, and the client then asks for them. */
    private @Nullable Node lookUp(FileName name) {
        try {
            return call.export.forCaller(call.caller, directory.lookUp(name));
        } catch (IOException e) {
            return null;
        }
    }

    private boolean add(byte[] name, long fileId, long cookie, @Nullable Node entry) {
        int start = out.position();
        FileAttributes attributes = Export.attributesIfAny(entry);
        out.putBoolean(true)
                .putLong(attributes == null ? fileId : attributes.fileId())
                .putOpaque(name)
                .putLong(cookie);
        if (plus) {
            Nfs3Types.putOptional(out, attributes);
            out.putBoolean(entry != null);
            if (entry != null) {
                out.putOpaque(entry.handle().toBytes());
            }
        }
        if (out.position() > end) {
            out.rewind(start);
            return false;
        }
        entries++;
        return true;
    }
}
