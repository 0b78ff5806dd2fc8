package dev.verbena.internal.connection;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.WaitSet;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** A set of connections that a thread can wait to become empty. Thread-safe. It keeps their order, so that a simulation replays. */
public final class ConnectionGroup {
    private final Set<Session> members = new LinkedHashSet<>();
    private final WaitSet waiters;
    private final Device device;

    public ConnectionGroup(Device device) {
        this.device = device;
        waiters = new WaitSet(device);
    }

    public synchronized void add(Session connection) {
        members.add(connection);
    }

    public void remove(Session connection) {
        synchronized (this) {
            if (!members.remove(connection) || !members.isEmpty()) {
                return;
            }
        }
        waiters.wakeAll();
    }

    public synchronized int size() {
        return members.size();
    }

    public synchronized List<Session> snapshot() {
        return List.copyOf(members);
    }

    /** Returns false if the time ran out. */
    public boolean awaitEmpty(Duration limit) throws RdmaException {
        return waiters.await(() -> size() == 0, device.deadlineAfter(limit));
    }
}
