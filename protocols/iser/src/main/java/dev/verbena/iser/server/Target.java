package dev.verbena.iser.server;

import dev.verbena.ProtectionDomain;
import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.wire.Secrets;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/** What the connections of a target share, and the list of them. Thread-safe. */
public final class Target implements AutoCloseable {
    /** There is one portal group. */
    static final int GROUP = 1;

    final String name;
    final Units units;
    final Secrets secrets;
    final ProtectionDomain domain;
    final Counters counters;
    final LongSupplier clock;
    final Nexuses nexuses = new Nexuses();

    private final Set<Visit> visits = ConcurrentHashMap.newKeySet();
    private final Map<Login.Initiator, Visit> byInitiator = new ConcurrentHashMap<>();
    private final AtomicInteger handles = new AtomicInteger();

    public Target(
            String name, Units units, Secrets secrets, ProtectionDomain domain, Counters counters, LongSupplier clock) {
        this.name = name;
        this.units = units;
        this.secrets = secrets;
        this.domain = domain;
        this.counters = counters;
        this.clock = clock;
    }

    public int connections() {
        return visits.size();
    }

    void serve(Caller caller, Mover.Opener opener) {
        Visit visit = new Visit(this, caller, opener);
        visits.add(visit);
        try {
            visit.start();
        } catch (OutOfMemoryError noThread) {
            visits.remove(visit);
            throw noThread;
        }
    }

    /** Returns a session's TSIH, which is never 0. */
    int newHandle() {
        return Math.floorMod(handles.getAndIncrement(), 0xFFFF) + 1;
    }

    /**
     * Ends the session that an initiator had under the same ID (RFC 7143, 6.3.5). Returns false if that is slow to go, since none of its
     * writes may land after the new session's.
     */
    boolean reinstate(Login.Initiator initiator, Visit visit) {
        for (Visit former; (former = byInitiator.putIfAbsent(initiator, visit)) != null; ) {
            former.abort("its initiator has logged in again");
            if (!former.awaitEnd()) {
                return false;
            }
        }
        visit.initiator = initiator;
        return true;
    }

    void onEnded(Visit visit) {
        if (visit.initiator != null) {
            byInitiator.remove(visit.initiator, visit);
        }
        visits.remove(visit);
    }

    List<Session> sessionsWithinReachOf(Login.Initiator initiator) {
        return visits.stream()
                .map(Visit::session)
                .filter(session -> session != null && initiator.reaches(session.initiator))
                .toList();
    }

    void abortWithinReachOf(Login.Initiator initiator, String why) {
        for (Visit visit : visits) {
            Session session = visit.session();
            if (session == null ? initiator.limitedTo().isEmpty() : initiator.reaches(session.initiator)) {
                visit.abort(why);
            }
        }
    }

    void keepDeadlines(boolean isFull) {
        long now = clock.getAsLong();
        visits.forEach(visit -> visit.keepDeadlines(now, isFull));
    }

    @Override
    public void close() {
        List<Visit> all = List.copyOf(visits);
        all.forEach(visit -> visit.abort("the target is stopping"));
        if (!all.stream().allMatch(Visit::awaitEnd)) {
            Log.warn("a command is stuck in a disk, and is left behind");
        }
    }
}
