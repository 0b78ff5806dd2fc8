package dev.verbena.nfs.v3;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.NfsCall;
import dev.verbena.nfs.files.WccData;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.v3.Procedure.Failure;
import dev.verbena.nfs.xdr.XdrException;
import java.io.IOException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** One NFSv3 call. It keeps its nodes in the order of the handles in the arguments, and then any that it found or made. */
final class CallContext extends NfsCall {
    CallContext(Export export, RpcCall rpc) {
        super(export, rpc);
    }

    /** Runs a procedure behind its status, or writes its failure. Returns false if the client is to ask again. */
    boolean answer(Procedure procedure) {
        int start = out.reserveInt();
        try {
            procedure.body.run(this);
            return true;
        } catch (XdrException garbage) {
            throw garbage;
        } catch (IOException | RuntimeException e) {
            NfsStatus status = Export.statusOf(e);
            export.counters.increment("errors." + status.name().toLowerCase(Locale.ROOT));
            out.rewind(start);
            out.putInt(status.code());
            putFailure(procedure.failure);
            return status != NfsStatus.TRY_LATER;
        }
    }

    @Override
    protected boolean isAbandoned() {
        return rpc.peer().isDropped();
    }

    byte[] handle() {
        return in.getOpaque(FileHandle.MAX_BYTES);
    }

    Where where() {
        return new Where(handle(), getName());
    }

    /** Opens the directory, and {@linkplain #check checks} the name. */
    DirectoryAccess.Entry open(Where where, NfsStatus forDots) throws IOException {
        return new DirectoryAccess.Entry(this, open(where.handle), check(where.name, forDots));
    }

    Node open(byte[] handle) throws IOException {
        return keep(cachedFile != null ? cachedFile : export.open(caller, Export.handleOf(handle)));
    }

    /**
     * Checks a name (RFC 1813, 3.2).
     *
     * @param forDots the status for "." and ".."
     */
    static FileName check(byte[] name, NfsStatus forDots) throws NfsException {
        failIf(name.length > FileName.MAX_BYTES, NfsStatus.NAME_TOO_LONG);
        failIf(!FileName.isValid(name), dots(name) > 0 ? forDots : NfsStatus.ACCESS_DENIED);
        return FileName.of(name);
    }

    /** Returns 1 for ".", 2 for "..", and otherwise 0. */
    static int dots(byte[] name) {
        return name.length > 0 && name.length <= 2 && name[0] == '.' && name[name.length - 1] == '.' ? name.length : 0;
    }

    void putAttributesOf(@Nullable Node node) {
        Nfs3Types.putOptional(out, Export.attributesIfAny(node));
    }

    void putChange(WccData change) {
        Nfs3Types.putChange(out, change.before, change.after);
    }

    private void putFailure(Failure shape) {
        int node = 0;
        if (shape == Failure.ATTRIBUTES || shape == Failure.ATTRIBUTES_AND_CHANGE) {
            putAttributesOf(opened(node++));
        }
        int changes = switch (shape) {
            case NOTHING, ATTRIBUTES -> 0;
            case CHANGE, ATTRIBUTES_AND_CHANGE -> 1;
            case TWO_CHANGES -> 2;
        };
        for (; changes > 0; changes--) {
            // The lock is gone by now, so attributes from before would hide other callers' changes.
            Nfs3Types.putChange(out, null, Export.attributesIfAny(opened(node++)));
        }
    }

    private @Nullable Node opened(int index) {
        return index < nodes.size() ? nodes.get(index) : null;
    }

    /** A directory and a name, {@code diropargs3}. */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    record Where(byte[] handle, byte[] name) {}

    /** A procedure's work. */
    interface Body {
        void run(CallContext call) throws IOException;
    }
}
