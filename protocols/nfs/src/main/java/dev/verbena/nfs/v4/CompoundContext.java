package dev.verbena.nfs.v4;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.common.Closer;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.CachedReads;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.WccData;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.state.ChannelAttributes;
import dev.verbena.nfs.state.ClientRecord;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.Session;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the operations of one compound share: its messages, its caller, its session, and the current and the saved file. */
final class CompoundContext implements AutoCloseable {
    /** A name that is too long has a status of its own, so more is decoded than a name can hold. */
    static final int MAX_STRING = 8192;

    final Export export;
    final ClientTable clients;
    final CallHeader call;
    final Credentials caller;
    final XdrReader in;
    final XdrWriter out;

    /** How many operations there are, and how many have begun. */
    int operations;

    int begun;
    Session.@Nullable SlotUse slotUse;
    boolean mustCache;

    /** A status other than OK, for an operation that has written results all the same. */
    Nfs4Status outcome = Nfs4Status.OK;

    /** The file of a READ that {@link CachedReads} has already done. */
    @Nullable
    Node cachedFile;

    private final List<Node> opened = new ArrayList<>(2);
    private @Nullable Cursor current;
    private @Nullable Cursor saved;

    CompoundContext(Export export, ClientTable clients, CallHeader call, XdrReader in, XdrWriter out) {
        this.export = export;
        this.clients = clients;
        this.call = call;
        this.in = in;
        this.out = out;
        caller = export.identify(call.credentials());
    }

    ClientRecord client() {
        return requireNonNull(slotUse).session().client;
    }

    /** Returns how many more bytes the reply may have. */
    int room() {
        ChannelAttributes channel = slotUse == null ? ChannelAttributes.LARGEST : slotUse.session().channel;
        return (mustCache ? Math.min(channel.maxReply(), channel.maxCachedReply()) : channel.maxReply())
                - out.position();
    }

    void requireRoom(long bytes) throws Nfs4Exception {
        if (bytes > room()) {
            Nfs4Status.REP_TOO_BIG.when(slotUse == null
                    || out.position() + bytes > slotUse.session().channel.maxReply());
            throw new Nfs4Exception(Nfs4Status.REP_TOO_BIG_TO_CACHE);
        }
    }

    Node file() throws Nfs4Exception {
        return Nfs4Status.NOFILEHANDLE.ifAbsent(current).file;
    }

    Node savedFile() throws Nfs4Exception {
        return Nfs4Status.NOFILEHANDLE.ifAbsent(saved).file;
    }

    /** Returns the type of the current file, if there is one and it can be had. */
    @Nullable
    FileType type() {
        FileAttributes attributes = Export.attributesIfAny(current == null ? null : current.file);
        return attributes == null ? null : attributes.type();
    }

    /** Makes a file that was just opened the current one, which has no stateid yet (16.2.3.1.2). */
    void moveTo(Node file) {
        opened.add(export.forCaller(caller, file));
        current = new Cursor(file, StateId.INVALID);
    }

    void forgetFile() {
        current = null;
    }

    void save() throws Nfs4Exception {
        saved = Nfs4Status.NOFILEHANDLE.ifAbsent(current);
    }

    void restore() throws Nfs4Exception {
        current = Nfs4Status.NOFILEHANDLE.ifAbsent(saved);
    }

    /** Reads a stateid, of which the current one stands for its latest version (8.2.3). */
    StateId getStateId() {
        StateId id = StateId.decode(in);
        return id.equals(StateId.CURRENT) && hasStateId()
                ? requireNonNull(current).state.latest()
                : id;
    }

    /** Reads a stateid for CLOSE or OPEN_DOWNGRADE, to which the version matters. */
    StateId getExactStateId() {
        StateId id = StateId.decode(in);
        return id.equals(StateId.CURRENT) && hasStateId() ? requireNonNull(current).state : id;
    }

    private boolean hasStateId() {
        return current != null && !current.state.equals(StateId.INVALID);
    }

    /** Writes a stateid, and makes it the current one. */
    void putStateId(StateId id) throws Nfs4Exception {
        current = new Cursor(file(), id);
        id.encode(out);
    }

    byte[] getName() {
        return in.getOpaque(MAX_STRING);
    }

    /** Checks a name (14.5). As on Linux's own server, it need not be UTF-8. */
    static FileName check(byte[] name) throws Nfs4Exception {
        Nfs4Status.INVAL.when(name.length == 0);
        Nfs4Status.NAMETOOLONG.when(name.length > FileName.MAX_BYTES);
        Nfs4Status.BADCHAR.when(new String(name, ISO_8859_1).chars().anyMatch(one -> one == 0 || one == '/'));
        Nfs4Status.BADNAME.when(!FileName.isValid(name));
        return FileName.of(name);
    }

    void putChange(WccData change) {
        out.putBoolean(true).putLong(change.versionBefore).putLong(change.versionAfter);
    }

    @Override
    public void close() {
        opened.forEach(Closer::closeOrWarn);
        export.openFiles.closeReleased();
    }

    private record Cursor(Node file, StateId state) {}
}
