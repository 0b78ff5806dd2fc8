package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Permissions;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;

/** One READDIR (18.23). Cookies never lapse, so the verifier is always 0, and is not checked. */
final class Readdir {
    /** The end of the list, and the end-of-directory flag. */
    private static final int TAIL_BYTES = 2 * Integer.BYTES;

    /** What a directory itself tells of its entries. */
    private static final Set<Attribute> IN_THE_ENTRY = Collections.unmodifiableSet(
            EnumSet.of(Attribute.RDATTR_ERROR, Attribute.FILEID, Attribute.MOUNTED_ON_FILEID));

    private final CompoundContext context;
    private final XdrWriter out;
    private final long cookie;
    private final long askedEnd;
    private final long end;
    private final Set<Attribute> wanted;
    private final Node directory;
    private boolean maySearch;
    private int entries;

    Readdir(CompoundContext context) {
        this.context = context;
        out = context.out;
        cookie = context.in.getLong();
        // The verifier, and a hint of how much of the answer should be names.
        context.in.skip(Long.BYTES + Integer.BYTES);
        askedEnd = out.position() + Math.min(context.in.getUnsigned(), DirectoryAccess.MAX_LISTING_BYTES) - TAIL_BYTES;
        end = Math.min(askedEnd, out.position() + context.room() - TAIL_BYTES);
        wanted = AttributeBitmap.decode(context.in).toRead();
        directory = context.file();
    }

    void run() throws IOException {
        maySearch = DirectoryAccess.require(context.caller, directory, directory.attributes(), Permissions.READ)
                .test(Permissions.EXECUTE);
        Nfs4Status.BAD_COOKIE.when(cookie > 0 && cookie <= DirectoryAccess.RESERVED_COOKIES);
        out.putLong(0);
        boolean finished = DirectoryAccess.list(directory, cookie, this::add);
        if (entries == 0 && (!finished || out.position() > end)) {
            Nfs4Status.TOOSMALL.when(end == askedEnd);
            context.requireRoom(context.room() + 1L);
        }
        out.putBoolean(false).putBoolean(finished);
    }

    private boolean add(FileName name, long fileId, long place) throws IOException {
        int start = out.position();
        int attributesAt =
                out.putBoolean(true).putLong(place).putOpaque(name.toBytes()).position();
        try {
            describe(name, fileId);
        } catch (NfsException e) {
            if (e.status() == NfsStatus.NO_SUCH_FILE || e.status() == NfsStatus.STALE) {
                out.rewind(start);
                return true;
            }
            if (!wanted.contains(Attribute.RDATTR_ERROR)) {
                throw e;
            }
            out.rewind(attributesAt);
            putBare(fileId, ErrorMapper.of(e.status()));
        }
        if (out.position() > end) {
            out.rewind(start);
            return false;
        }
        entries++;
        return true;
    }

    private void describe(FileName name, long fileId) throws IOException {
        if (IN_THE_ENTRY.containsAll(wanted)) {
            putBare(fileId, Nfs4Status.OK);
        } else if (!maySearch) {
            throw new NfsException(NfsStatus.ACCESS_DENIED);
        } else {
            try (Node entry = context.export.forCaller(context.caller, directory.lookUp(name))) {
                new AttributeEncoder(context, entry).encode(out, wanted);
            }
        }
    }

    private void putBare(long fileId, Nfs4Status status) {
        Set<Attribute> given = EnumSet.copyOf(IN_THE_ENTRY);
        given.retainAll(wanted);
        AttributeBitmap.encode(out, given);
        int lengthAt = out.reserveInt();
        for (Attribute attribute : given) {
            if (attribute == Attribute.RDATTR_ERROR) {
                out.putInt(status.code);
            } else {
                out.putLong(fileId);
            }
        }
        out.setInt(lengthAt, out.position() - lengthAt - Integer.BYTES);
    }
}
