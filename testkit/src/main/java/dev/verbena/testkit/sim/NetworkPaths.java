package dev.verbena.testkit.sim;

import java.net.InetAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The paths between hosts. Data sent over a partitioned path waits until the path heals, as TCP would keep retransmitting. */
final class NetworkPaths {
    /** How long TCP's keep-alive, as the real sockets set it, lets a peer be silent. */
    private static final long KEEPALIVE_NANOS = 90_000_000_000L;

    private final Timeline timeline;
    private final List<Cut> cuts = new ArrayList<>();
    private final Map<Set<InetAddress>, Set<TcpEndpoint>> connected = new HashMap<>();

    NetworkPaths(Timeline timeline) {
        this.timeline = timeline;
    }

    /** Runs an action at the far end of a socket: now, or once the path heals. */
    void carry(TcpEndpoint from, Runnable arrival) {
        Cut cut = find(from.local.getAddress(), from.remote.getAddress());
        if (cut == null) {
            arrival.run();
        } else {
            cut.waiting.add(new Waiting(from, arrival));
        }
    }

    /** Forgets what a socket has sent that is still waiting. */
    void withdraw(TcpEndpoint from) {
        cuts.forEach(cut -> cut.waiting.removeIf(waiting -> waiting.from.equals(from)));
    }

    void onConnected(TcpEndpoint socket) {
        socketsOf(socket.local.getAddress(), socket.remote.getAddress()).add(socket);
    }

    void onEnded(TcpEndpoint socket) {
        socketsOf(socket.local.getAddress(), socket.remote.getAddress()).remove(socket);
    }

    private Set<TcpEndpoint> socketsOf(InetAddress one, InetAddress other) {
        return connected.computeIfAbsent(Set.copyOf(List.of(one, other)), _ -> new LinkedHashSet<>());
    }

    void cut(InetAddress one, InetAddress other) {
        if (find(one, other) == null) {
            cuts.add(new Cut(one, other, timeline.elapsed() + KEEPALIVE_NANOS));
        }
    }

    boolean isCut(InetAddress one, InetAddress other) {
        return find(one, other) != null;
    }

    void heal(InetAddress one, InetAddress other) {
        Cut cut = find(one, other);
        if (cut != null) {
            cuts.remove(cut);
            cut.waiting.forEach(waiting -> waiting.arrival.run());
        }
    }

    List<TcpEndpoint> between(InetAddress one, InetAddress other) {
        return List.copyOf(socketsOf(one, other));
    }

    /** Ends the connections that have been cut for too long. Returns how long until more are. */
    long expire() {
        long wait = Long.MAX_VALUE;
        for (Cut cut : cuts) {
            Set<TcpEndpoint> sockets = socketsOf(cut.one, cut.other);
            long left = cut.expiry - timeline.elapsed();
            if (left <= 0) {
                List.copyOf(sockets).forEach(TcpEndpoint::timeOut);
            } else if (!sockets.isEmpty()) {
                wait = Math.min(wait, left);
            }
        }
        return wait;
    }

    private @Nullable Cut find(InetAddress one, InetAddress other) {
        for (Cut cut : cuts) {
            if (joins(cut.one, cut.other, one, other)) {
                return cut;
            }
        }
        return null;
    }

    private static boolean joins(InetAddress one, InetAddress other, InetAddress from, InetAddress to) {
        return (one.equals(from) && other.equals(to)) || (one.equals(to) && other.equals(from));
    }

    private record Waiting(TcpEndpoint from, Runnable arrival) {}

    private static final class Cut {
        final InetAddress one;
        final InetAddress other;
        final long expiry;
        final List<Waiting> waiting = new ArrayList<>();

        Cut(InetAddress one, InetAddress other, long expiry) {
            this.one = one;
            this.other = other;
            this.expiry = expiry;
        }
    }
}
