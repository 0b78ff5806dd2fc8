package dev.verbena.common;

import dev.verbena.Addresses;
import dev.verbena.Verbena;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The protocols' log. Peers can cause its lines, so each is kept to one line, and a flood is cut short. Thread-safe. */
public final class Log {
    public static final String NAME = "dev.verbena";

    private static final Budget GENERAL = new Budget(50);

    /** Each event has its own, so that a flood of refusals hides no login. */
    private static final Map<PeerEvent, Budget> BY_EVENT = new EnumMap<>(PeerEvent.class);

    static {
        for (PeerEvent event : PeerEvent.values()) {
            BY_EVENT.put(event, new Budget(event.level.getSeverity() > Level.INFO.getSeverity() ? 50 : 500));
        }
    }

    private Log() {}

    public static void info(String message) {
        write(Level.INFO, null, null, message, null);
    }

    public static void warn(String message) {
        write(Level.WARNING, null, null, message, null);
    }

    public static void warn(String message, Throwable cause) {
        write(Level.WARNING, null, null, message, cause);
    }

    /** Logs an event at its level. The message names the peer too, since most loggers show nothing else. */
    public static void event(PeerEvent event, Peer peer, String message) {
        write(event.level, event, peer, message, null);
    }

    /** Logs that serving a peer has met a fault of the server's own. */
    public static void failure(Peer peer, Throwable cause) {
        write(PeerEvent.FAIL.level, PeerEvent.FAIL, peer, "serving " + peer + " failed", cause);
    }

    /** Replaces whatever could end a line or steer a terminal. */
    public static String printable(String text) {
        return text.replaceAll("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]", "?");
    }

    private static void write(
            Level level, @Nullable PeerEvent event, @Nullable Peer peer, String message, @Nullable Throwable cause) {
        System.Logger logger = System.getLogger(NAME);
        if (!logger.isLoggable(level)) {
            return;
        }
        int left = BY_EVENT.getOrDefault(event, GENERAL).take();
        if (left >= 0) {
            String tail = left == 0 ? " (further lines of this kind are left out for this second)" : "";
            logger.log(level, new Entry(printable(message) + tail, event, peer), cause);
        }
    }

    /**
     * The other end of a server's connection.
     *
     * @param transport {@code rdma} or {@code tcp}
     */
    public record Peer(InetSocketAddress address, String transport) {
        @Override
        public String toString() {
            return Addresses.format(address) + " (" + transport + ")";
        }
    }

    /** Any logger takes it as the supplier of a message. The command's logger knows the type, and reads the other fields too. */
    public record Entry(
            String message,
            @Nullable PeerEvent event,
            @Nullable Peer peer) implements Supplier<String> {
        @Override
        public String get() {
            return message;
        }
    }

    private static final class Budget {
        private final int linesPerSecond;
        private long secondBegan = Verbena.nanoTime();
        private int lines;

        Budget(int linesPerSecond) {
            this.linesPerSecond = linesPerSecond;
        }

        /** Counts a line, and returns how many more this second has room for, which is negative if it had none for this one. */
        synchronized int take() {
            long now = Verbena.nanoTime();
            if (now - secondBegan > TimeUnit.SECONDS.toNanos(1)) {
                secondBegan = now;
                lines = 0;
            }
            return linesPerSecond - ++lines;
        }
    }
}
