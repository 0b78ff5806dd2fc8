package dev.verbena.nfs.client;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One pass over a directory (RFC 1813, 3.3.16 and 3.3.17). If the server no longer accepts a cookie, it starts over and
 * leaves out the names that it has shown.
 */
final class DirectoryReader {
    static final int MIN_BYTES = 1024;
    static final int MAX_BYTES = RpcRequest.MAX_REPLY - RpcRequest.SHORT_REPLY;

    /** A listing that has shown more names cannot start over. */
    private static final int MAX_REMEMBERED = 100_000;

    /** How often it asks in another way without getting a new name. */
    private static final int MAX_RETRIES = 16;

    private final MountedExport remote;
    private final RemoteNode directory;
    private final Set<FileName> shown = new HashSet<>();
    private boolean plus;
    private int bytes;
    private int retries;
    private long cookie;
    private long verifier;
    private boolean atEnd;
    private boolean hasStartedOver;

    /** Asks for attributes too if {@code plus} is set, as long as the server gives them. */
    DirectoryReader(MountedExport remote, RemoteNode directory, boolean plus) {
        this.remote = remote;
        this.directory = directory;
        this.plus = plus;
        bytes = remote.listingBytes;
    }

    /** Shows the entries behind a cookie. Returns false if the visitor stopped it. */
    boolean run(long after, Visitor visitor) throws IOException {
        remote.calls.order.settleBefore(ChangeScope.lookingUp());
        cookie = after;
        verifier = after == 0 ? 0 : directory.cookieVerifier;
        boolean seeking = false;
        while (!atEnd) {
            List<Entry> page = nextPage();
            seeking |= hasStartedOver && after != 0;
            hasStartedOver = false;
            for (Entry entry : page) {
                if (seeking) {
                    seeking = entry.cookie != after;
                } else if (isNew(entry.name) && !visitor.visit(entry)) {
                    return false;
                }
            }
        }
        if (seeking) {
            throw new NfsException(NfsStatus.BAD_COOKIE);
        }
        return true;
    }

    private boolean isNew(FileName name) {
        boolean isNew = shown.size() <= MAX_REMEMBERED ? shown.add(name) : !shown.contains(name);
        retries = isNew ? 0 : retries;
        return isNew;
    }

    private List<Entry> nextPage() throws IOException {
        while (true) {
            try {
                Procedure procedure = plus ? Procedure.READDIRPLUS : Procedure.READDIR;
                return remote.calls.query(procedure, directory.handle(), this::putArguments, this::getPage);
            } catch (NfsException e) {
                if (++retries > MAX_RETRIES || !adaptTo(e.status())) {
                    throw e;
                }
            } catch (CallRefusedException e) {
                if (++retries > MAX_RETRIES || !adaptTo(e.kind)) {
                    throw e;
                }
            }
        }
    }

    /** Returns whether there is another way to ask. */
    private boolean adaptTo(NfsStatus status) {
        return switch (status) {
            case BAD_COOKIE -> startOver();
            case TOO_SMALL -> resize(2 * bytes) || dropAttributes();
            case NOT_SUPPORTED -> dropAttributes();
            default -> false;
        };
    }

    private boolean adaptTo(CallRefusedException.Kind refusal) {
        return switch (refusal) {
            case UNAVAILABLE -> dropAttributes();
            case CHUNKS -> resize(bytes / 2);
        };
    }

    private boolean startOver() {
        boolean possible = cookie != 0 && shown.size() <= MAX_REMEMBERED;
        cookie = 0;
        verifier = 0;
        hasStartedOver = true;
        return possible;
    }

    private boolean resize(int wanted) {
        int before = bytes;
        bytes = Math.clamp(wanted, MIN_BYTES, MAX_BYTES);
        return bytes != before;
    }

    private boolean dropAttributes() {
        boolean had = plus;
        plus = false;
        return had;
    }

    private void putArguments(RpcRequest request) {
        request.replyLimit = bytes + RpcRequest.SHORT_REPLY;
        request.head.putLong(cookie).putLong(verifier).putInt(bytes);
        if (plus) {
            request.head.putInt(bytes);
        }
    }

    private List<Entry> getPage(XdrReader in) {
        verifier = in.getLong();
        long reached = cookie;
        List<Entry> entries = new ArrayList<>();
        while (in.getBoolean()) {
            long fileId = in.getLong();
            byte[] name = in.getOpaque(RpcRequest.MAX_REPLY);
            reached = in.getLong();
            FileAttributes attributes = plus ? Nfs3Types.getOptional(in) : null;
            if (plus && in.getBoolean()) {
                RemoteNode.getHandle(in);
            }
            if (FileName.isValid(name)) {
                entries.add(new Entry(FileName.of(name), fileId, reached, attributes));
            }
        }
        atEnd = in.getBoolean();
        if (!atEnd && reached == cookie) {
            throw new XdrException("a listing does not advance");
        }
        cookie = reached;
        directory.cookieVerifier = verifier;
        return entries;
    }

    record Entry(
            FileName name,
            long fileId,
            long cookie,
            @Nullable FileAttributes attributes) {}

    interface Visitor {
        boolean visit(Entry entry) throws IOException;
    }
}
