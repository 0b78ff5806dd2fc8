package dev.verbena.nfs.state;

import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.nfs.rpc.Peer;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** The clients of a server, their sessions and their leases. Thread-safe: all of this package's state is under its monitor. */
public final class Clients implements AutoCloseable {
    static final int MAX_CLIENTS = 2048;
    static final int MAX_SESSIONS_EACH = 4;

    /** Once so many are given out, a session gets a single slot. */
    private static final int PLENTY_OF_SLOTS = 32_768;

    private static final long SWEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    public final Duration lease;
    public final Holdings holdings;
    public final Locks locks;
    final Grace grace;
    final LongSupplier clock;

    private final long keptNanos;
    private final Counters counters;
    private final SecureRandom random = new SecureRandom();
    private final Map<Long, Client> byId = new HashMap<>();
    private final Map<Owner, Client> confirmed = new HashMap<>();
    private final SequencedMap<Owner, Client> unconfirmed = new LinkedHashMap<>();
    private final Map<Session.Id, Session> sessions = new HashMap<>();
    private int slots;
    private long sweptAt;

    /** @param margin is added to the lease and to the grace period, and clients are not told of it */
    public Clients(Ledger ledger, Duration lease, Duration margin, Counters counters, LongSupplier clock) {
        this.lease = lease;
        keptNanos = lease.plus(margin).toNanos();
        this.counters = counters;
        this.clock = clock;
        sweptAt = clock.getAsLong();
        grace = new Grace(ledger, margin, sweptAt);
        holdings = new Holdings(this);
        locks = new Locks(this);
    }

    /** Returns what tells this server from others, and is the same after a restart if its clients can reclaim. */
    public String serverId() {
        return grace.ledger.serverId();
    }

    public synchronized int count() {
        return confirmed.size();
    }

    /** The cases are those of 18.35.4. */
    public synchronized Registration register(Client.Identity identity, boolean update) throws Refusal {
        expire();
        Client known = confirmed.get(identity.owner());
        if (update) {
            Client.Identity recorded = Status.NOENT.ifAbsent(known).identity;
            Status.NOT_SAME.when(recorded.verifier() != identity.verifier());
            Status.PERM.when(recorded.principal() != identity.principal());
        }
        if (known != null && known.identity.equals(identity)) {
            return new Registration(known.id, known.creations + 1, true);
        }
        if (known != null && known.identity.principal() != identity.principal()) {
            Status.CLID_INUSE.when(isBusy(known));
            remove(known);
        }
        Client replaced = unconfirmed.get(identity.owner());
        if (replaced != null || unconfirmed.size() >= MAX_CLIENTS) {
            remove(replaced != null ? replaced : unconfirmed.firstEntry().getValue());
        }
        Client client = new Client(random.nextLong(1, Long.MAX_VALUE), identity, clock.getAsLong());
        byId.put(client.id, client);
        unconfirmed.put(client.owner(), client);
        return new Registration(client.id, 1, false);
    }

    private static boolean isBusy(Client client) {
        return !client.sessions.isEmpty() || !client.holdings.isEmpty();
    }

    /** Refuses the client of another user. Its ID is no secret, since a denied lock tells it. */
    public synchronized void requirePrincipal(long clientId, int principal) throws Refusal {
        Client client = byId.get(clientId);
        Status.STALE_CLIENTID.when(client != null && client.identity.principal() != principal);
    }

    /** Makes a session, or answers as it did before (18.36.4). */
    public synchronized Session createSession(
            long clientId, int sequence, int principal, Channel asked, Peer connection) throws Refusal {
        expire();
        Client client = Status.STALE_CLIENTID.ifAbsent(byId.get(clientId));
        Status.CLID_INUSE.when(!client.confirmed && client.identity.principal() != principal);
        if (sequence != client.creations) {
            Status.SEQ_MISORDERED.when(sequence != client.creations + 1);
            client.creations = sequence;
            client.lastCreation =
                    !asked.isUsable() ? Status.TOOSMALL : hasRoomForSession(client) ? Status.OK : Status.NOSPC;
            client.lastCreated = client.lastCreation == Status.OK ? newSession(client, asked) : null;
        }
        Session session = client.lastCreation.ifAbsent(client.lastCreated);
        session.bind(connection);
        return session;
    }

    private boolean hasRoomForSession(Client client) {
        return client.sessions.size() < MAX_SESSIONS_EACH
                && (confirmed.size() < MAX_CLIENTS || confirmed.containsKey(client.owner()));
    }

    private Session newSession(Client client, Channel asked) {
        if (!client.confirmed) {
            Client formerSelf = confirmed.get(client.owner());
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

    public synchronized void bind(Session.Id id, Peer connection) throws Refusal {
        find(id).bind(connection);
    }

    private Session find(Session.Id id) throws Refusal {
        expire();
        return Status.BADSESSION.ifAbsent(sessions.get(id));
    }

    /** Gives a request its slot, and renews the lease. Unless it is a replay, {@link #end} must follow. */
    public synchronized Session.Turn begin(Session.Id id, Session.Request request, Peer connection, Check check)
            throws Refusal {
        Session session = find(id);
        check.accept(session.channel);
        Session.Turn turn = session.begin(request);
        session.bind(connection);
        session.client.renewedAt = clock.getAsLong();
        return turn;
    }

    public synchronized void end(Session.Turn turn, Session.@Nullable Result result) {
        turn.session().end(turn.request(), result);
        turn.session().client.renewedAt = clock.getAsLong();
    }

    public synchronized void destroySession(Session.Id id, Peer connection) throws Refusal {
        Session session = find(id);
        Status.CONN_NOT_BOUND_TO_SESSION.when(!session.isBoundTo(connection));
        remove(session);
    }

    private void remove(Session session) {
        sessions.remove(session.id);
        session.client.sessions.remove(session);
        slots -= session.channel.slots();
    }

    public synchronized void destroyClient(long clientId) throws Refusal {
        expire();
        Client client = Status.STALE_CLIENTID.ifAbsent(byId.get(clientId));
        if (client.sessions.isEmpty()) {
            holdings.releaseStale(client);
        }
        Status.CLIENTID_BUSY.when(isBusy(client));
        remove(client);
    }

    private void remove(Client client) {
        drop(client);
        grace.commit();
    }

    private void drop(Client client) {
        client.gone = true;
        byId.remove(client.id);
        (client.confirmed ? confirmed : unconfirmed).remove(client.owner());
        if (client.confirmed) {
            grace.onRemoved(client);
            List.copyOf(client.sessions).forEach(this::remove);
            holdings.releaseAll(client);
        }
    }

    public synchronized void completeReclaim(Client client) throws Refusal {
        Status.DEADSESSION.when(client.gone);
        Status.COMPLETE_ALREADY.when(client.hasReclaimed);
        client.hasReclaimed = true;
        client.lastHeldAt = clock.getAsLong();
        grace.onReclaimed(client);
    }

    /** Ends the leases, and the grace period, whose time is up. */
    public synchronized void expire() {
        long now = clock.getAsLong();
        if (now - sweptAt < SWEEP_NANOS) {
            return;
        }
        sweptAt = now;
        grace.endIfDue(now);
        for (Client client : List.copyOf(byId.values())) {
            if (client.runningRequests == 0 && now - client.renewedAt > keptNanos) {
                if (!client.holdings.isEmpty()) {
                    Log.info("the lease of '" + client.owner().name()
                            + "' has ended, and its opens and locks are freed");
                }
                counters.add("leases_expired", client.confirmed ? 1 : 0);
                drop(client);
            } else if (now - client.lastHeldAt > lease.toNanos()) {
                grace.forgetIfEmptyHanded(client);
            }
        }
        grace.commit();
    }

    /** Leaves the records of just those clients that have something to reclaim. */
    @Override
    public synchronized void close() {
        confirmed.values().forEach(grace::forgetIfEmptyHanded);
        grace.commit();
    }

    /** What EXCHANGE_ID answers. */
    public record Registration(long clientId, int nextSequence, boolean confirmed) {}

    /** Refuses a request that its session has no room for. */
    public interface Check {
        void accept(Channel channel) throws Refusal;
    }
}
