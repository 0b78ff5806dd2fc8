package dev.verbena.nfs.state;

import dev.verbena.common.Log;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The time after a restart in which the previous server's clients reclaim their state, and no new state is granted (8.4.2). It ends
 * as soon as they all have. Guarded by its {@link ClientTable}.
 */
final class GracePeriod {
    final ClientRecoveryStore recoveryStore;

    private final Set<String> awaited;
    private final long endsAt;
    private final List<String> forgotten = new ArrayList<>();

    GracePeriod(ClientRecoveryStore recoveryStore, Duration margin, long now) {
        this.recoveryStore = recoveryStore;
        awaited = new HashSet<>(recoveryStore.inherited());
        Duration length = recoveryStore.grace().plus(margin);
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
    void require(ClientRecord client, boolean reclaim) throws Nfs4Exception {
        Nfs4Status.DEADSESSION.when(client.gone);
        if (reclaim) {
            Nfs4Status.NO_GRACE.when(
                    client.hasReclaimed || !awaited.contains(ClientRecoveryStore.keyOf(client.owner())));
        } else {
            Nfs4Status.GRACE.when(isOn() || !client.hasReclaimed);
        }
    }

    /** Comes before a client learns that it holds something. */
    void record(ClientRecord client) {
        if (!client.recorded && client.hasReclaimed) {
            recoveryStore.add(ClientRecoveryStore.keyOf(client.owner()));
            client.recorded = true;
        }
    }

    void onReclaimed(ClientRecord client) {
        client.recorded = awaited.remove(ClientRecoveryStore.keyOf(client.owner()));
        if (!client.states.isEmpty()) {
            record(client);
        }
    }

    /** Once others may take what it held, it must not reclaim that from a later server (8.4.3). */
    void onRemoved(ClientRecord client) {
        String key = ClientRecoveryStore.keyOf(client.owner());
        if (awaited.remove(key) || client.recorded) {
            forgotten.add(key);
        }
    }

    void forgetIfStateless(ClientRecord client) {
        if (client.recorded && client.states.isEmpty()) {
            client.recorded = false;
            forgotten.add(ClientRecoveryStore.keyOf(client.owner()));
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
            recoveryStore.remove(List.copyOf(forgotten));
            forgotten.clear();
        }
    }
}
