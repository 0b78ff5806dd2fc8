package dev.verbena.nfs.state;

import dev.verbena.common.Log;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The time after a restart in which the last server's clients take back what they held, and nobody gets anything new (8.4.2).
 * It ends as soon as they all have. Guarded by its {@link Clients}.
 */
final class Grace {
    final Ledger ledger;

    private final Set<String> awaited;
    private final long endsAt;
    private final List<String> forgotten = new ArrayList<>();

    Grace(Ledger ledger, Duration margin, long now) {
        this.ledger = ledger;
        awaited = new HashSet<>(ledger.inherited());
        Duration length = ledger.grace().plus(margin);
        endsAt = now + length.toNanos();
        if (isOn()) {
            Log.info("opens wait up to " + length.toSeconds() + " s for the NFSv4 clients of the last run ("
                    + awaited.size() + ") to reclaim theirs");
        }
    }

    boolean isOn() {
        return !awaited.isEmpty();
    }

    /** Refuses to give a client an open or a lock at the wrong time. */
    void require(Client client, boolean reclaim) throws Refusal {
        Status.DEADSESSION.when(client.gone);
        if (reclaim) {
            Status.NO_GRACE.when(client.hasReclaimed || !awaited.contains(Ledger.keyOf(client.owner())));
        } else {
            Status.GRACE.when(isOn() || !client.hasReclaimed);
        }
    }

    /** Comes before a client learns that it holds something. */
    void record(Client client) {
        if (!client.recorded && client.hasReclaimed) {
            ledger.add(Ledger.keyOf(client.owner()));
            client.recorded = true;
        }
    }

    void onReclaimed(Client client) {
        client.recorded = awaited.remove(Ledger.keyOf(client.owner()));
        if (!client.holdings.isEmpty()) {
            record(client);
        }
    }

    /** Once others may take what it held, it must not reclaim that from a later server (8.4.3). */
    void onRemoved(Client client) {
        String key = Ledger.keyOf(client.owner());
        if (awaited.remove(key) || client.recorded) {
            forgotten.add(key);
        }
    }

    void forgetIfEmptyHanded(Client client) {
        if (client.recorded && client.holdings.isEmpty()) {
            client.recorded = false;
            forgotten.add(Ledger.keyOf(client.owner()));
        }
    }

    void endIfDue(long now) {
        if (isOn() && now - endsAt > 0) {
            Log.info("the grace period is over; clients that did not finish reclaiming: " + awaited.size());
            forgotten.addAll(awaited);
            awaited.clear();
        }
    }

    /** Makes what was forgotten durable, at the cost of one sync, before the lock is let go. */
    void commit() {
        if (!forgotten.isEmpty()) {
            ledger.remove(List.copyOf(forgotten));
            forgotten.clear();
        }
    }
}
