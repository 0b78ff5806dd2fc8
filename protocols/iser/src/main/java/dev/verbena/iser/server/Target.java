package dev.verbena.iser.server;

import dev.verbena.ProtectionDomain;
import dev.verbena.common.Counters;
import dev.verbena.common.DiskThreadPool;
import dev.verbena.common.Log;
import dev.verbena.iser.IserSession;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.scsi.LunsByInitiator;
import dev.verbena.iser.wire.ChapSecrets;
import java.util.BitSet;
import java.util.Comparator;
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

    /** So 32 disks must hang before one that works lacks threads. */
    private static final int MAX_DISK_THREADS = 1024;

    final String name;
    final LogicalUnits units;
    final ChapSecrets secrets;
    final ProtectionDomain domain;
    final Counters counters;
    final LongSupplier clock;
    final int maxConnections;
    final DiskThreadPool pool;

    /**
     * For the ports whose session was lost, the LUNs that they know to have started. Such a port is told of a lost nexus when it comes back,
     * and any other of a power on. So forgetting a port is safe.
     */
    final LunsByInitiator<TargetLogin.InitiatorPort> informedOfStart = new LunsByInitiator<>(new BitSet());

    private final Set<TargetConnection> connections = ConcurrentHashMap.newKeySet();
    private final Map<TargetLogin.InitiatorPort, TargetConnection> byInitiator = new ConcurrentHashMap<>();
    private final Map<Integer, DiskQueue> diskQueues = new ConcurrentHashMap<>();
    private final AtomicInteger lastTsih = new AtomicInteger();

    public Target(
            LogicalUnits units, ChapSecrets secrets, ProtectionDomain domain, LongSupplier clock, int maxConnections) {
        name = units.targetName;
        this.units = units;
        this.secrets = secrets;
        this.domain = domain;
        counters = units.counters;
        this.clock = clock;
        this.maxConnections = maxConnections;
        long forDisks = Math.min(DiskQueue.DISK_DEPTH * units.count(), MAX_DISK_THREADS);
        // Each connection may need one more, for its login or to write to its TCP socket.
        pool = new DiskThreadPool("verbena-iser-disk", Math.clamp(forDisks + maxConnections, 1, Integer.MAX_VALUE));
    }

    public int connections() {
        return connections.size();
    }

    public List<IserSession> describeSessions() {
        return connections.stream()
                .flatMap(connection -> connection.describe().stream())
                .sorted(Comparator.comparing(IserSession::initiator).thenComparingLong(IserSession::isid))
                .toList();
    }

    boolean isFull() {
        return connections() >= maxConnections;
    }

    DiskQueue queueOf(int lun) {
        return diskQueues.computeIfAbsent(lun, _ -> new DiskQueue(pool, DiskQueue.DISK_DEPTH));
    }

    void serve(ConnectionOrigin origin, Datamover.Opener opener) {
        TargetConnection connection = new TargetConnection(this, origin, opener);
        connections.add(connection);
        try {
            connection.thread.start();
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

        return true;
    }

    void onEnded(TargetConnection connection) {
        byInitiator.values().remove(connection);
        connections.remove(connection);
    }

    List<TargetSession> sessionsWithinReachOf(TargetLogin.InitiatorPort initiator) {
        return connections.stream()
                .map(connection -> connection.session)
                .filter(session -> session != null && initiator.reaches(session.initiator))
                .toList();
    }

    void abortWithinReachOf(TargetLogin.InitiatorPort initiator, String why) {
        for (TargetConnection connection : connections) {
            TargetSession session = connection.session;
            if (session == null ? initiator.limitedTo().isEmpty() : initiator.reaches(session.initiator)) {
                connection.abort(why);
            }
        }
    }

    /** Pings and drops the silent connections, without blocking. */
    public synchronized void checkTimeouts() {
        long now = clock.getAsLong();
        boolean isFull = isFull();
        connections.forEach(connection -> connection.checkTimeouts(now, isFull));
    }

    public void abortAll() {
        connections.forEach(connection -> connection.abort("the target is stopping"));
    }

    @Override
    public void close() {
        abortAll();
        if (connections.stream().allMatch(TargetConnection::awaitEnd)) {
            pool.close();
        } else {
            // Its session still needs the pool, whose threads end once they are idle.
            Log.warn("a command is stuck in a disk, and is left behind");
        }
    }
}
