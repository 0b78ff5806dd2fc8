package dev.verbena.nfs.v4;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.NfsCall;
import dev.verbena.nfs.files.WccData;
import dev.verbena.nfs.rpc.CallTimer;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.state.ChannelAttributes;
import dev.verbena.nfs.state.ClientRecord;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.Session;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.state.StateTable;
import org.jspecify.annotations.Nullable;

/** What the operations of one compound share: its session, and the current and the saved file. */
final class CompoundContext extends NfsCall {
    final ClientTable clients;
    final StateTable states;

    /** How many operations there are, and how many have begun. */
    int operations;

    int begun;
    Session.@Nullable SlotUse slotUse;
    boolean mustCache;

    /** A status other than OK, for an operation that has written results all the same. */
    Nfs4Status outcome = Nfs4Status.OK;

    private final CallTimer timer;
    private int timedRank = -1;
    private @Nullable Cursor current;
    private @Nullable Cursor saved;

    CompoundContext(Export export, ClientTable clients, RpcCall rpc) {
        super(export, rpc);
        this.clients = clients;
        states = clients.stateTable;
        timer = rpc.timer();
    }

    /** Counts an operation. A compound is timed as its main operation: the first that does more than set the scene or fetch attributes. */
    void count(Operation operation) {
        export.counters.increment(operation.counter);
        int rank = switch (operation) {
            case SEQUENCE, PUTFH, PUTROOTFH, PUTPUBFH, SAVEFH, RESTOREFH, GETFH -> 0;
            case GETATTR -> 1;
            default -> 2;
        };
        if (rank > timedRank) {
            timedRank = rank;
            timer.name(operation.counter);
        }
    }

    /** A session keeps the changes in order. */
    @Override
    protected boolean isAbandoned() {
        return false;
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

    void requireRoom(long bytes) {
        if (bytes > room()) {
            Nfs4Status.REP_TOO_BIG.when(slotUse == null
                    || out.position() + bytes > slotUse.session().channel.maxReply());
            throw new Nfs4Exception(Nfs4Status.REP_TOO_BIG_TO_CACHE);
        }
    }

    Node file() {
        return Nfs4Status.NOFILEHANDLE.ifAbsent(current).file;
    }

    FileHandle handle() {
        return file().handle();
    }

    Node savedFile() {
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
        current = new Cursor(keep(file), StateId.INVALID);
    }

    void forgetFile() {
        current = null;
    }

    void save() {
        saved = Nfs4Status.NOFILEHANDLE.ifAbsent(current);
    }

    void restore() {
        current = Nfs4Status.NOFILEHANDLE.ifAbsent(saved);
    }

    /** Reads a stateid, of which the current one stands for its latest version (8.2.3). */
    StateId getStateId() {
        StateId id = StateId.decode(in);
        return isCurrent(id) ? requireNonNull(current).state.latest() : id;
    }

    /** Reads a stateid for CLOSE or OPEN_DOWNGRADE, to which the version matters. */
    StateId getExactStateId() {
        StateId id = StateId.decode(in);
        return isCurrent(id) ? requireNonNull(current).state : id;
    }

    private boolean isCurrent(StateId id) {
        return id.equals(StateId.CURRENT) && current != null && !current.state.equals(StateId.INVALID);
    }

    /** Writes a stateid, and makes it the current one. */
    void putStateId(StateId id) {
        current = new Cursor(file(), id);
        id.encode(out);
    }

    /** Returns an entry of the current directory. */
    DirectoryAccess.Entry entry(byte[] name) {
        return new DirectoryAccess.Entry(this, file(), check(name));
    }

    /** Checks a name (14.5). As on Linux's own server, it need not be UTF-8. */
    static FileName check(byte[] name) {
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
        super.close();
        export.openFiles.closeReleased();
    }

    private record Cursor(Node file, StateId state) {}
}
