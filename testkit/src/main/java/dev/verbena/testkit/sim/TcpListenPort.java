package dev.verbena.testkit.sim;

import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.Optional;

/** A listening TCP port. Callers beyond its backlog stay connecting until there is room, as if they kept retrying. */
public final class TcpListenPort implements AutoCloseable {
    final InetSocketAddress local;

    /** Runs for each incoming connection, and when this port closes. */
    Runnable onChange = () -> {};

    private final Fabric fabric;
    private final int backlog;
    private final ArrayDeque<TcpEndpoint> established = new ArrayDeque<>();
    private final ArrayDeque<TcpEndpoint> callers = new ArrayDeque<>();

    TcpListenPort(Fabric fabric, InetSocketAddress local, int backlog) {
        this.fabric = fabric;
        this.local = local;
        this.backlog = Math.max(1, backlog);
    }

    void call(TcpEndpoint caller) {
        callers.add(caller);
        onChange.run();
        admit();
    }

    public boolean isAcceptable() {
        return !established.isEmpty();
    }

    public InetSocketAddress localAddress() {
        return local;
    }

    public Optional<TcpEndpoint> accept() {
        TcpEndpoint accepted = established.poll();
        if (accepted != null) {
            fabric.recordChanges(1);
            admit();
        }
        return Optional.ofNullable(accepted);
    }

    private void admit() {
        while (established.size() < backlog && !callers.isEmpty()) {
            TcpEndpoint caller = callers.removeFirst();
            if (caller.isOpen()) {
                established.add(caller.establish());
            }
        }
    }

    public boolean isOpen() {
        return equals(fabric.ports.get(local));
    }

    @Override
    public void close() {
        fabric.ports.remove(local, this);
        onChange.run();
        established.forEach(socket -> socket.close(true));
        established.clear();
        callers.forEach(TcpEndpoint::refuse);
        callers.clear();
    }
}
