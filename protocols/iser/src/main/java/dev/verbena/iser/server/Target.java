package dev.verbena.iser.server;

import dev.verbena.ProtectionDomain;
import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.wire.ChapSecrets;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/** What the connections of a target share, and the list of them. Thread-safe. */
public final class Target implements AutoCloseable {
    /** There is one portal group. */
    static final int PORTAL_GROUP_TAG = 1;

    final String name;
    final LogicalUnits units;
    final ChapSecrets secrets;
    final ProtectionDomain domain;
    final Counters counters;
    final LongSupplier clock;
    final LostNexusTable nexuses = new LostNexusTable();

    private final Set<TargetConnection> connections = ConcurrentHashMap.newKeySet();
    private final Map<TargetLogin.InitiatorPort, TargetConnection> byInitiator = new ConcurrentHashMap<>();
    private final AtomicInteger lastTsih = new AtomicInteger();

    public Target(
            String name,
            LogicalUnits units,
            ChapSecrets secrets,
            ProtectionDomain domain,
            Counters counters,
            LongSupplier clock) {
        this.name = name;
        this.units = units;
        this.secrets = secrets;
        this.domain = domain;
        this.counters = counters;
        this.clock = clock;
    }

    public int connections() {
        return connections.size();
    }

    void serve(ConnectionOrigin origin, Datamover.Opener opener) {
        TargetConnection connection = new TargetConnection(this, origin, opener);
        connections.add(connection);
        try {
            connection.start();
        } catch (OutOfMemoryError noThread) {
            connections.remove(connection);
            throw noThread;
        }
    }

    /** Returns a session's TSIH, which is never 0. */
    int newTsih() {
        return Math.floorMod(lastTsih.getAndIncrement(), 0xFFFF) + 1;
    }

    /**
     * Ends the session that an initiator had under the same ID (RFC 7143, 6.3.5). Returns false if that is slow to go, since none of its
     * writes may land after the new session's.
     */
    boolean reinstate(TargetLogin.InitiatorPort initiator, TargetConnection connection) {
        for (TargetConnection former; (former = byInitiator.putIfAbsent(initiator, connection)) != null; ) {
            former.abort("its initiator has logged in again");
            if (!former.awaitEnd()) {
                return false;
            }
        }
        connection.initiator = initiator;
        return true;
    }

    void onEnded(TargetConnection connection) {
        if (connection.initiator != null) {
            byInitiator.remove(connection.initiator, connection);
        }
        connections.remove(connection);
    }

    List<TargetSession> sessionsWithinReachOf(TargetLogin.InitiatorPort initiator) {
        return connections.stream()
                .map(TargetConnection::session)
                .filter(session -> session != null && initiator.reaches(session.initiator))
                .toList();
    }

    void abortWithinReachOf(TargetLogin.InitiatorPort initiator, String why) {
        for (TargetConnection connection : connections) {
            TargetSession session = connection.session();
            if (session == null ? initiator.limitedTo().isEmpty() : initiator.reaches(session.initiator)) {
                connection.abort(why);
            }
        }
    }

    void checkTimeouts(boolean isFull) {
        long now = clock.getAsLong();
        connections.forEach(connection -> connection.checkTimeouts(now, isFull));
    }

    @Override
    public void close() {
        List<TargetConnection> all = List.copyOf(connections);
        all.forEach(connection -> connection.abort("the target is stopping"));
        if (!all.stream().allMatch(TargetConnection::awaitEnd)) {
            Log.warn("a command is stuck in a disk, and is left behind");
        }
    }
}
