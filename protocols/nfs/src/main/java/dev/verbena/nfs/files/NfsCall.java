package dev.verbena.nfs.files;

import dev.verbena.common.Closer;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call of either version as it is served: its messages, its caller, and the files that it has opened. */
public abstract class NfsCall implements AutoCloseable {
    /** A name that is too long has a status of its own, so more is decoded than a name can hold. */
    private static final int MAX_STRING = 8192;

    public final Export export;
    public final RpcCall rpc;
    public final Credentials caller;
    public final XdrReader in;
    public final XdrWriter out;

    /** The file of a READ that {@link CachedReads} has already done. */
    public @Nullable Node cachedFile;

    /** In the order in which they were kept. */
    protected final List<Node> nodes = new ArrayList<>(3);

    protected NfsCall(Export export, RpcCall rpc) {
        this.export = export;
        this.rpc = rpc;
        caller = export.identify(rpc.credentials());
        in = rpc.in();
        out = rpc.out();
    }

    /** Returns whether the caller may have made later changes by now, which this call must not overtake. */
    protected abstract boolean isAbandoned();

    /** Reads a name, or the target of a link. */
    public final byte[] getName() {
        return in.getOpaque(MAX_STRING);
    }

    /** Takes over a node that the caller has rightly come to, and returns it. */
    public final Node keep(Node node) {
        nodes.add(export.forCaller(caller, node));
        return node;
    }

    @Override
    public void close() {
        nodes.forEach(Closer::closeOrWarn);
    }
}
