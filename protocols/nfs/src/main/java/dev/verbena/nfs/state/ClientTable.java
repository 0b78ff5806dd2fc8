package dev.verbena.nfs.state;

import dev.verbena.common.Counters;
import dev.verbena.common.LockGuard;
import dev.verbena.common.PeerEvent;
import dev.verbena.nfs.NfsServerStatus;
import dev.verbena.nfs.rpc.RpcServerTransport;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** The clients of a server, their sessions and their leases. Thread-safe: its lock guards all state of this package. */
public final class ClientTable implements AutoCloseable {
    static final int MAX_CLIENTS = 2048;
    static final int MAX_SESSIONS_EACH = 4;

    /** Once so many are given out, a session gets a single slot. */
    private static final int PLENTY_OF_SLOTS = 32_768;

    private static final long SWEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** Tells this server from others, and is the same after a restart if its clients can reclaim. */
    public final String serverId;

    public final Duration lease;
    public final StateTable stateTable;
    public final LockManager locks;
    final GracePeriod grace;
    final LongSupplier clock;

    private final long keptNanos;
    private final Counters counters;
    private final SecureRandom random = new SecureRandom();
    private final Map<Long, ClientRecord> byId = new HashMap<>();
    private final Map<OpaqueOwner, ClientRecord> confirmed = new HashMap<>();
    private final SequencedMap<OpaqueOwner, ClientRecord> unconfirmed = new LinkedHashMap<>();
    private final Map<Session.Id, Session> sessions = new HashMap<>();
    /** Its holder may wait for the recovery store's disk. */
    private final ReentrantLock lock = new ReentrantLock();

    private int slots;
    private long sweptAt;
    private boolean mayBlock = true;

    /**
     * Starts with no clients.
     *
     * @param store null if no client is to reclaim after a restart
     * @param margin is added to the lease and to the grace period, and clients are not told of it
     */
    public ClientTable(
            @Nullable RecoveryStore store, Duration lease, Duration margin, Counters counters, LongSupplier clock) {
        this.lease = lease;
        keptNanos = lease.plus(margin).toNanos();
        this.counters = counters;
        this.clock = clock;
        sweptAt = clock.getAsLong();
        serverId = store == null ? UUID.randomUUID().toString() : store.serverId;
        grace = new GracePeriod(store, margin, sweptAt);
        stateTable = new StateTable(this);
        locks = new LockManager(this);
    }

    LockGuard lock() {
        return LockGuard.lock(lock);
    }

    /** Runs a compound that records no state, unless it would wait for the lock or have to end leases. Returns whether it ran. */
    public boolean tryRun(Runnable compound) {
        if (!lock.tryLock()) {
            return false;
        }
        try {
            if (isSweepDue(clock.getAsLong())) {
                return false;
            }
            mayBlock = false;
            compound.run();
            return true;
        } finally {
            mayBlock = true;
            lock.unlock();
        }
    }

    private boolean isSweepDue(long now) {
        return mayBlock && now - sweptAt >= SWEEP_NANOS;
    }

    public int count() {
        try (LockGuard _ = lock()) {
            return confirmed.size();
        }
    }

    public List<NfsServerStatus.Client> describe() {
        try (LockGuard _ = lock()) {
            long now = clock.getAsLong();
            return confirmed.values().stream()
                    .sorted(Comparator.comparing(ClientRecord::owner))
                    .map(client -> client.describe(now))
                    .toList();
        }
    }

    /** The cases are those of 18.35.4. */
    public Registration register(ClientRecord.Identity identity, boolean update) {
        try (LockGuard _ = lock()) {
            expire();
            ClientRecord known = confirmed.get(identity.owner());
            if (update) {
                ClientRecord.Identity recorded = Nfs4Status.NOENT.ifAbsent(known).identity;
                Nfs4Status.NOT_SAME.when(recorded.verifier() != identity.verifier());
                Nfs4Status.PERM.when(recorded.principal() != identity.principal());
            }
            if (known != null && known.identity.equals(identity)) {
                return new Registration(known.id, known.creations + 1, true);
            }
            if (known != null && known.identity.principal() != identity.principal()) {
                Nfs4Status.CLID_INUSE.when(isBusy(known));
                remove(known);
            }
            ClientRecord replaced = unconfirmed.get(identity.owner());
            if (replaced != null || unconfirmed.size() >= MAX_CLIENTS) {
                remove(replaced != null ? replaced : unconfirmed.firstEntry().getValue());
            }
            ClientRecord client = new ClientRecord(random.nextLong(1, Long.MAX_VALUE), identity, clock.getAsLong());
            byId.put(client.id, client);
            unconfirmed.put(client.owner(), client);
            return new Registration(client.id, 1, false);
        }
    }

    private static boolean isBusy(ClientRecord client) {
        return !client.sessions.isEmpty() || !client.states.isEmpty();
    }

    /** Refuses the client of another user. Its ID is no secret, since a denied lock tells it. */
    public void requirePrincipal(long clientId, int principal) {
        try (LockGuard _ = lock()) {
            ClientRecord client = byId.get(clientId);
            Nfs4Status.STALE_CLIENTID.when(client != null && client.identity.principal() != principal);
        }
    }

    /** Makes a session, or answers as it did before (18.36.4). */
    public Session createSession(
            long clientId, int sequence, int principal, ChannelAttributes asked, RpcServerTransport connection) {
        try (LockGuard _ = lock()) {
            expire();
            ClientRecord client = Nfs4Status.STALE_CLIENTID.ifAbsent(byId.get(clientId));
            Nfs4Status.CLID_INUSE.when(!client.confirmed && client.identity.principal() != principal);
            boolean isNew = !client.confirmed;
            if (sequence != client.creations) {
                Nfs4Status.SEQ_MISORDERED.when(sequence != client.creations + 1);
                client.creations = sequence;
                client.lastCreation = !asked.isUsable()
                        ? Nfs4Status.TOOSMALL
                        : hasRoomForSession(client) ? Nfs4Status.OK : Nfs4Status.NOSPC;
                client.lastCreated = client.lastCreation == Nfs4Status.OK ? newSession(client, asked) : null;
            }
            Session session = client.lastCreation.ifAbsent(client.lastCreated);
            session.bind(connection);
            client.peer = connection.identity;
            if (isNew) {
                // NFSv4 has no MOUNT. A client begins its first session at its first mount, and leaves after its last.
                client.log(PeerEvent.MOUNT, "mounted by NFSv4.1 for", "");
            }
            return session;
        }
    }

    private boolean hasRoomForSession(ClientRecord client) {
        return client.sessions.size() < MAX_SESSIONS_EACH
                && (confirmed.size() < MAX_CLIENTS || confirmed.containsKey(client.owner()));
    }

    private Session newSession(ClientRecord client, ChannelAttributes asked) {
        if (!client.confirmed) {
            ClientRecord formerSelf = confirmed.get(client.owner());
            if (formerSelf != null) {
                remove(formerSelf);
            }
            unconfirmed.remove(client.owner());
            confirmed.put(client.owner(), client);
            client.confirmed = true;
        }
        Session session = new Session(
                new Session.Id(client.id, random.nextLong()),
                client,
                asked.granted(Math.max(1, PLENTY_OF_SLOTS - slots)));
        slots += session.channel.slots();
        sessions.put(session.id, session);
        client.sessions.add(session);
        client.renewedAt = clock.getAsLong();
        return session;
    }

    public void bind(Session.Id id, RpcServerTransport connection) {
        try (LockGuard _ = lock()) {
            find(id).bind(connection);
        }
    }

    private Session find(Session.Id id) {
        expire();
        return Nfs4Status.BADSESSION.ifAbsent(sessions.get(id));
    }

    /**
     * Gives a request its slot, and renews the lease. Unless it is a replay, {@link #end} must follow.
     *
     * @param check refuses a request that its session has no room for
     */
    public Session.SlotUse begin(
            Session.Id id, Session.Request request, RpcServerTransport connection, Consumer<ChannelAttributes> check) {
        try (LockGuard _ = lock()) {
            Session session = find(id);
            check.accept(session.channel);
            Session.SlotUse slotUse = session.begin(request);
            session.bind(connection);
            session.client.peer = connection.identity;
            session.client.renewedAt = clock.getAsLong();
            return slotUse;
        }
    }

    public void end(Session.SlotUse slotUse, Session.@Nullable Result result) {
        try (LockGuard _ = lock()) {
            slotUse.session().end(slotUse.request(), result);
            slotUse.session().client.renewedAt = clock.getAsLong();
        }
    }

    public void destroySession(Session.Id id, RpcServerTransport connection) {
        try (LockGuard _ = lock()) {
            Session session = find(id);
            Nfs4Status.CONN_NOT_BOUND_TO_SESSION.when(!session.isBoundTo(connection));
            remove(session);
        }
    }

    private void remove(Session session) {
        sessions.remove(session.id);
        session.client.sessions.remove(session);
        slots -= session.channel.slots();
    }

    public void destroyClient(long clientId) {
        try (LockGuard _ = lock()) {
            expire();
            ClientRecord client = Nfs4Status.STALE_CLIENTID.ifAbsent(byId.get(clientId));
            if (client.sessions.isEmpty()) {
                stateTable.releaseStale(client);
            }
            Nfs4Status.CLIENTID_BUSY.when(isBusy(client));
            client.log(PeerEvent.UNMOUNT, "unmounted by NFSv4.1 for", "");
            remove(client);
        }
    }

    private void remove(ClientRecord client) {
        drop(client);
        grace.commit();
    }

    private void drop(ClientRecord client) {
        client.gone = true;
        byId.remove(client.id);
        (client.confirmed ? confirmed : unconfirmed).remove(client.owner());
        if (client.confirmed) {
            grace.onRemoved(client);
            List.copyOf(client.sessions).forEach(this::remove);
            stateTable.releaseAll(client);
        }
    }

    public void completeReclaim(ClientRecord client) {
        try (LockGuard _ = lock()) {
            Nfs4Status.DEADSESSION.when(client.gone);
            Nfs4Status.COMPLETE_ALREADY.when(client.hasReclaimed);
            client.hasReclaimed = true;
            client.lastHeldAt = clock.getAsLong();
            grace.onReclaimed(client);
        }
    }

    /** Ends the leases, and the grace period, whose time is up. */
    public void expire() {
        try (LockGuard _ = lock()) {
            long now = clock.getAsLong();
            if (!isSweepDue(now)) {
                return;
            }
            sweptAt = now;
            grace.endIfDue(now);
            for (ClientRecord client : List.copyOf(byId.values())) {
                if (client.runningRequests == 0 && now - client.renewedAt > keptNanos) {
                    String freed = client.states.isEmpty() ? "" : ", and its opens and locks are freed";
                    client.log(PeerEvent.EXPIRE, "the lease of", " has ended" + freed + "; it was last");
                    counters.add("leases_expired", client.confirmed ? 1 : 0);
                    drop(client);
                } else if (now - client.lastHeldAt > lease.toNanos()) {
                    grace.forgetIfStateless(client);
                }
            }
            grace.commit();
        }
    }

    /** Leaves the records of just those clients that have something to reclaim. */
    @Override
    public void close() {
        try (LockGuard _ = lock()) {
            confirmed.values().forEach(grace::forgetIfStateless);
            grace.commit();
        }
    }

    /** What EXCHANGE_ID answers. */
    public record Registration(long clientId, int nextSequence, boolean confirmed) {}
}
