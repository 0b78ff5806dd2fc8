package dev.verbena;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** A set of connections that a thread can wait to become empty. Thread-safe. It keeps their order, so that a simulation replays. */
final class ConnectionGroup {
    private final Set<Connection> members = new LinkedHashSet<>();
    private final WaitQueue waiters = new WaitQueue();
    private final Device device;

    ConnectionGroup(Device device) {
        this.device = device;
    }

    synchronized void add(Connection connection) {
        members.add(connection);
    }

    void remove(Connection connection) {
        synchronized (this) {
            if (!members.remove(connection) || !members.isEmpty()) {
                return;
            }
        }
        waiters.wakeAll();
    }

    synchronized int size() {
        return members.size();
    }

    synchronized List<Connection> snapshot() {
        return List.copyOf(members);
    }

    /** Returns false at the deadline. */
    boolean awaitEmpty(long deadlineNanos) throws RdmaException {
        return waiters.await(device.waiting, () -> size() == 0, deadlineNanos, false);
    }
}
