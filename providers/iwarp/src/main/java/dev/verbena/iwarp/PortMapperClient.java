package dev.verbena.iwarp;

import dev.verbena.iwarp.PortMapperQuery.Outcome;
import dev.verbena.iwarp.PortMapperQuery.Result;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import java.net.InetAddress;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.SequencedMap;
import java.util.SequencedSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A device's queries to port mappers, and the hosts that lately had no mapper to answer. Used under the worker's lock. */
final class PortMapperClient {
    /** The most queries at once, since each takes two sockets. Further ones wait, at most one for each queue pair that is connecting. */
    private static final int MAX_RUNNING = 64;

    private static final int MAX_HOSTS = 256;

    /**
     * How long a host is remembered to have no mapper. A host sends only about one ICMP error a second, so a series of refused
     * connects would otherwise each wait for the query's timeout.
     */
    private static final Duration ABSENCE_LIFETIME = Duration.ofSeconds(5);

    private final SoftWorker worker;
    private final Timer starter;
    private final Set<PortMapperQuery> running = new HashSet<>();
    private final SequencedSet<PortMapperQuery> waiting = new LinkedHashSet<>();
    private final SequencedMap<InetAddress, Absence> absences = new LinkedHashMap<>();

    PortMapperClient(SoftWorker worker) {
        this.worker = worker;
        starter = worker.newTimer(this::startWaiting);
    }

    /** Starts a query in a later poll iteration, so that its result never comes during this call. */
    void add(PortMapperQuery query) {
        waiting.add(query);
        starter.startBy(worker.now());
    }

    /** Ends a query without a result, unless it has had one. */
    void remove(PortMapperQuery query) {
        query.close();
        waiting.remove(query);
        if (running.remove(query) && !waiting.isEmpty()) {
            starter.startBy(worker.now());
        }
    }

    private void startWaiting() {
        for (int i = 0; i < MAX_RUNNING && running.size() < MAX_RUNNING && !waiting.isEmpty(); i++) {
            PortMapperQuery query = waiting.removeFirst();
            running.add(query);
            Absence absence = absenceAt(query.listener.getAddress());
            if (absence == null) {
                query.start();
            } else {
                query.finish(Result.of(absence.outcome));
            }
        }
    }

    /** Notes that a host which is up has no mapper that answers. This does not prolong an earlier note. */
    void noteAbsence(InetAddress host, Outcome outcome) {
        if (absenceAt(host) == null) {
            absences.putLast(host, new Absence(outcome, worker.now() + ABSENCE_LIFETIME.toNanos()));
            if (absences.size() > MAX_HOSTS) {
                absences.pollFirstEntry();
            }
        }
    }

    private @Nullable Absence absenceAt(InetAddress host) {
        Absence absence = absences.get(host);
        return absence != null && absence.endNanos - worker.now() > 0 ? absence : null;
    }

    private record Absence(Outcome outcome, long endNanos) {}
}
