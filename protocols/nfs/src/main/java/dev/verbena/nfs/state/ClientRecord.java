package dev.verbena.nfs.state;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.nfs.NfsServerStatus;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One incarnation of a client, with all that it holds. Guarded by its {@link ClientTable}. */
public final class ClientRecord {
    public final long id;
    final Identity identity;
    final List<Session> sessions = new ArrayList<>(1);
    final Map<Long, StateEntry> states = new HashMap<>();
    final NavigableMap<OpenFile.Key, StateEntry.OpenState> opens = new TreeMap<>();
    final Map<OpenFile.Key, LockOwner> lockOwners = new TreeMap<>();

    /** The files that it has open, and of which it was last told that they are gone. */
    final Set<OpenFile> staleFiles = new LinkedHashSet<>();

    boolean confirmed;
    boolean hasReclaimed;
    boolean gone;

    /** Whether a later server would wait for it. */
    boolean recorded;

    long renewedAt;
    long lastHeldAt;
    int runningRequests;
    long heldBytes;

    /** CREATE_SESSION has a slot of its own (18.36.4). */
    int creations;

    Nfs4Status lastCreation = Nfs4Status.SEQ_MISORDERED;

    @Nullable
    Session lastCreated;

    /** The connection that it last used. Null until it is confirmed. */
    Log.@Nullable Peer peer;

    private long serials;

    ClientRecord(long id, Identity identity, long now) {
        this.id = id;
        this.identity = identity;
        renewedAt = now;
    }

    OpaqueOwner owner() {
        return identity.owner;
    }

    /** Logs an event of a confirmed client. The two texts go around its name, and its address follows. */
    void log(PeerEvent event, String before, String after) {
        if (peer != null) {
            Log.event(event, peer, before + " '" + owner().name() + "'" + after + " at " + peer);
        }
    }

    /** For a client that is confirmed. */
    NfsServerStatus.Client describe(long now) {
        HexFormat hex = HexFormat.of();
        return new NfsServerStatus.Client(
                id,
                owner().name(),
                requireNonNull(peer).address(),
                Duration.ofNanos(now - renewedAt),
                opens.size(),
                sessions.stream()
                        .map(session -> new NfsServerStatus.Session(
                                hex.toHexDigits(session.id.high()) + hex.toHexDigits(session.id.low()),
                                session.channel.slots()))
                        .toList(),
                lockOwners.values().stream().flatMap(LockOwner::describe).toList());
    }

    StateId newStateId() {
        return new StateId(0, (int) id, ++serials);
    }

    /**
     * What a client says of itself in EXCHANGE_ID.
     *
     * @param verifier changes when it restarts
     * @param principal the user that it calls as
     */
    public record Identity(OpaqueOwner owner, long verifier, int principal) {}
}
