package dev.verbena.nfs.state;

import dev.verbena.common.Log;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The time after a restart in which the previous server's clients reclaim their state, and no new state is granted (8.4.2). It ends
 * as soon as they all have. Guarded by its {@link ClientTable}.
 */
final class GracePeriod {
    private final @Nullable RecoveryStore store;

    private final Set<String> awaited;
    private final long endsAt;
    private final List<String> forgotten = new ArrayList<>();

    GracePeriod(@Nullable RecoveryStore store, Duration margin, long now) {
        this.store = store;
        awaited = new HashSet<>(store == null ? Set.of() : store.inherited);
        Duration length = store == null ? margin : store.grace.plus(margin);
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
    void require(ClientRecord client, boolean reclaim) {
        Nfs4Status.DEADSESSION.when(client.gone);
        if (reclaim) {
            Nfs4Status.NO_GRACE.when(
                    client.hasReclaimed || !awaited.contains(client.owner().key()));
        } else {
            Nfs4Status.GRACE.when(isOn() || !client.hasReclaimed);
        }
    }

    /** Comes before a client learns that it holds something. */
    void record(ClientRecord client) {
        if (store != null && !client.recorded && client.hasReclaimed) {
            store.add(client.owner().key());
            client.recorded = true;
        }
    }

    void onReclaimed(ClientRecord client) {
        client.recorded = awaited.remove(client.owner().key());
        if (!client.states.isEmpty()) {
            record(client);
        }
    }

    /** Once others may take what it held, it must not reclaim that from a later server (8.4.3). */
    void onRemoved(ClientRecord client) {
        String key = client.owner().key();
        if (awaited.remove(key) || client.recorded) {
            forgotten.add(key);
        }
    }

    void forgetIfStateless(ClientRecord client) {
        if (client.recorded && client.states.isEmpty()) {
            client.recorded = false;
            forgotten.add(client.owner().key());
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
        if (store != null && !forgotten.isEmpty()) {
            store.remove(List.copyOf(forgotten));
            forgotten.clear();
        }
    }
}
