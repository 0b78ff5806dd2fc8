package dev.verbena.iser.client;

import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The sessions of this process that were closed while a write had no response. The next client of the same target takes the ISID of one, so
 * that its login makes the target end that write first (session reinstatement, RFC 7143, 6.3.5). Thread-safe.
 */
final class UnsettledSessions {
    private static final int LIMIT = 1024;
    private static final ArrayDeque<Session> SESSIONS = new ArrayDeque<>();

    private UnsettledSessions() {}

    static synchronized void add(InitiatorConfig config, long sessionId) {
        if (SESSIONS.size() == LIMIT) {
            SESSIONS.removeFirst();
        }
        SESSIONS.add(new Session(Nexus.of(config), sessionId));
    }

    static synchronized Optional<Long> take(InitiatorConfig config) {
        Optional<Session> found = SESSIONS.reversed().stream()
                .filter(session -> session.nexus.equals(Nexus.of(config)))
                .findFirst();
        found.ifPresent(SESSIONS::remove);
        return found.map(Session::id);
    }

    private record Session(Nexus nexus, long id) {}

    private record Nexus(String initiator, @Nullable String target, InetSocketAddress server) {
        static Nexus of(InitiatorConfig config) {
            return new Nexus(config.initiator(), config.target(), config.server());
        }
    }
}
