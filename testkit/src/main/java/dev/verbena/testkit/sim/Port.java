package dev.verbena.testkit.sim;

import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A listening TCP port. Callers beyond its backlog stay connecting until there is room, as if they kept retrying. */
final class Port {
    final InetSocketAddress local;

    private final Fabric fabric;
    private final int backlog;
    private final ArrayDeque<Socket> established = new ArrayDeque<>();
    private final ArrayDeque<Socket> callers = new ArrayDeque<>();
    private boolean open = true;
    private Runnable onChange = () -> {};

    Port(Fabric fabric, InetSocketAddress local, int backlog) {
        this.fabric = fabric;
        this.local = local;
        this.backlog = Math.max(1, backlog);
    }

    /** Has a listener told whenever a caller comes, or this closes. */
    void watch(Runnable listener) {
        onChange = listener;
    }

    void call(Socket caller) {
        callers.add(caller);
        onChange.run();
        admit();
    }

    boolean isAcceptable() {
        return !established.isEmpty();
    }

    @Nullable
    Socket accept() {
        Socket accepted = established.poll();
        if (accepted != null) {
            fabric.recordChanges(1);
            admit();
        }
        return accepted;
    }

    private void admit() {
        while (established.size() < backlog && !callers.isEmpty()) {
            Socket caller = callers.removeFirst();
            if (caller.isOpen()) {
                established.add(caller.establish());
            }
        }
    }

    boolean isOpen() {
        return open;
    }

    void close() {
        open = false;
        onChange.run();
        established.forEach(socket -> socket.close(true));
        established.clear();
        callers.forEach(Socket::refuse);
        callers.clear();
    }
}
