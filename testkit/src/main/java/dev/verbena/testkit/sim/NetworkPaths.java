package dev.verbena.testkit.sim;

import java.net.InetAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The paths between hosts. Data sent over a partitioned path waits until the path heals, as TCP would keep retransmitting. */
final class NetworkPaths {
    /** How long TCP's keep-alive, as the real sockets set it, lets a peer be silent. */
    private static final long KEEPALIVE_NANOS = 90_000_000_000L;

    private final Timeline timeline;
    private final Map<Set<InetAddress>, Cut> cuts = new LinkedHashMap<>();
    private final Map<Set<InetAddress>, Set<TcpEndpoint>> connected = new HashMap<>();

    NetworkPaths(Timeline timeline) {
        this.timeline = timeline;
    }

    /** Runs an action at the far end of a socket: now, or once the path heals. */
    void carry(TcpEndpoint from, Runnable arrival) {
        Cut cut = cuts.get(pathOf(from));
        if (cut == null) {
            arrival.run();
        } else {
            cut.waiting.add(new Waiting(from, arrival));
        }
    }

    /** Forgets what a socket has sent that is still waiting. */
    void withdraw(TcpEndpoint from) {
        cuts.values().forEach(cut -> cut.waiting.removeIf(waiting -> waiting.from.equals(from)));
    }

    /** Returns the connected sockets of a socket's path, which it joins and leaves itself. */
    Set<TcpEndpoint> socketsBeside(TcpEndpoint socket) {
        return socketsOn(pathOf(socket));
    }

    private Set<TcpEndpoint> socketsOn(Set<InetAddress> path) {
        return connected.computeIfAbsent(path, _ -> new LinkedHashSet<>());
    }

    void cut(InetAddress one, InetAddress other) {
        cuts.putIfAbsent(path(one, other), new Cut(timeline.elapsed + KEEPALIVE_NANOS, new ArrayList<>()));
    }

    boolean isCut(InetAddress one, InetAddress other) {
        return !cuts.isEmpty() && cuts.containsKey(path(one, other));
    }

    void heal(InetAddress one, InetAddress other) {
        Cut cut = cuts.remove(path(one, other));
        if (cut != null) {
            cut.waiting.forEach(waiting -> waiting.arrival.run());
        }
    }

    List<TcpEndpoint> between(InetAddress one, InetAddress other) {
        return List.copyOf(socketsOn(path(one, other)));
    }

    /** Ends the connections that have been cut for too long. Returns how long until more are. */
    long expire() {
        long wait = Long.MAX_VALUE;
        for (Map.Entry<Set<InetAddress>, Cut> cut : cuts.entrySet()) {
            Set<TcpEndpoint> sockets = socketsOn(cut.getKey());
            long left = cut.getValue().expiry - timeline.elapsed;
            if (left <= 0) {
                List.copyOf(sockets).forEach(TcpEndpoint::timeOut);
            } else if (!sockets.isEmpty()) {
                wait = Math.min(wait, left);
            }
        }
        return wait;
    }

    private static Set<InetAddress> pathOf(TcpEndpoint socket) {
        return path(socket.local.getAddress(), socket.remote.getAddress());
    }

    private static Set<InetAddress> path(InetAddress one, InetAddress other) {
        return one.equals(other) ? Set.of(one) : Set.of(one, other);
    }

    private record Waiting(TcpEndpoint from, Runnable arrival) {}

    private record Cut(long expiry, List<Waiting> waiting) {}
}
