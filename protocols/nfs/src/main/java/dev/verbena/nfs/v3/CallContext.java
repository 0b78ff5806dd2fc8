package dev.verbena.nfs.v3;

import dev.verbena.common.Closer;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.CachedReads;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.WccData;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.RpcServerTransport;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** One NFSv3 call as it is served: its messages, its caller, and the files that it has opened. */
final class CallContext implements AutoCloseable {
    /** A name that is too long has a status of its own, so more is decoded than a name can hold. */
    static final int MAX_STRING = 8192;

    final Export export;
    final Credentials caller;
    final XdrReader in;
    final XdrWriter out;
    final WccData firstChange;
    final WccData secondChange;

    /** The file of a READ that {@link CachedReads} has already done. */
    @Nullable
    Node cachedFile;

    private final RpcServerTransport peer;

    /** In the order of the handles in the arguments, and then any that the call found or made. */
    private final List<Node> nodes = new ArrayList<>(3);

    CallContext(Export export, CallHeader call, XdrReader in, XdrWriter out) {
        this.export = export;
        caller = export.identify(call.credentials());
        peer = call.peer();
        firstChange = newChange();
        secondChange = newChange();
        this.in = in;
        this.out = out;
    }

    /** Runs a procedure behind its status, or writes its failure in this shape. Returns false if the client is to ask again. */
    boolean answer(Procedure.Failure shape, Body procedure) {
        int start = out.reserveInt();
        try {
            procedure.run(this);
            return true;
        } catch (XdrException garbage) {
            throw garbage;
        } catch (IOException | RuntimeException e) {
            NfsStatus status = Export.statusOf(e);
            export.counters.increment("errors." + status.name().toLowerCase(Locale.ROOT));
            out.rewind(start);
            out.putInt(status.code());
            putFailure(shape);
            return status != NfsStatus.TRY_LATER;
        }
    }

    WccData newChange() {
        return new WccData(peer::isDropped);
    }

    byte[] handle() {
        return in.getOpaque(FileHandle.MAX_BYTES);
    }

    byte[] name() {
        return in.getOpaque(MAX_STRING);
    }

    Node open(byte[] handle) throws IOException {
        return keep(cachedFile != null ? cachedFile : export.open(caller, Export.handleOf(handle)));
    }

    Node keep(Node node) {
        nodes.add(export.forCaller(caller, node));
        return node;
    }

    /**
     * Checks a name (RFC 1813, 3.2).
     *
     * @param forDots the status for "." and ".."
     */
    static FileName check(byte[] name, NfsStatus forDots) throws NfsException {
        if (FileName.isValid(name)) {
            return FileName.of(name);
        }
        throw new NfsException(
                name.length > FileName.MAX_BYTES
                        ? NfsStatus.NAME_TOO_LONG
                        : dots(name) > 0 ? forDots : NfsStatus.ACCESS_DENIED);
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

    private void putFailure(Procedure.Failure shape) {
        switch (shape) {
            case NOTHING -> {}
            case ATTRIBUTES -> putAttributesOf(opened(0));
            case CHANGE -> putFailedChange(0);
            case TWO_CHANGES -> {
                putFailedChange(0);
                putFailedChange(1);
            }
            case ATTRIBUTES_AND_CHANGE -> {
                putAttributesOf(opened(0));
                putFailedChange(1);
            }
        }
    }

    /** The lock is gone by now, so attributes from before would hide other callers' changes. */
    private void putFailedChange(int node) {
        Nfs3Types.putChange(out, null, Export.attributesIfAny(opened(node)));
    }

    private @Nullable Node opened(int index) {
        return index < nodes.size() ? nodes.get(index) : null;
    }

    @Override
    public void close() {
        nodes.forEach(Closer::closeOrWarn);
    }

    /** A procedure's work. */
    interface Body {
        void run(CallContext call) throws IOException;
    }
}
