package dev.verbena.common;

import dev.verbena.Addresses;
import dev.verbena.Verbena;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The protocols' log. Peers can cause its lines, so each is kept to one line, and a flood is cut short. Thread-safe. */
public final class Log {
    public static final String NAME = "dev.verbena";

    /** A peer's text can be far longer. */
    private static final int MAX_CHARACTERS = 2048;

    private static final Budget GENERAL = new Budget(50, TimeUnit.SECONDS);

    /** Each event has its own, so that a flood of refusals hides no login. */
    private static final Map<PeerEvent, Budget> BY_EVENT = new EnumMap<>(PeerEvent.class);

    /** Another host cannot otherwise write to this machine's log, and must not fill its disk by going on for days. */
    private static final Map<PeerEvent, Budget> OF_OTHER_HOSTS = new EnumMap<>(PeerEvent.class);

    static {
        for (PeerEvent event : PeerEvent.values()) {
            int perSecond = event.level.getSeverity() > Level.INFO.getSeverity() ? 50 : 500;
            BY_EVENT.put(event, new Budget(perSecond, TimeUnit.SECONDS));
            OF_OTHER_HOSTS.put(event, new Budget(2 * perSecond, TimeUnit.MINUTES));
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
        InetAddress host = peer == null ? null : peer.address().getAddress();
        Budget ofOtherHosts = host == null || host.isLoopbackAddress() ? null : OF_OTHER_HOSTS.get(event);
        int leftOfMinute = ofOtherHosts == null ? Integer.MAX_VALUE : ofOtherHosts.take();
        int left = leftOfMinute < 0 ? -1 : BY_EVENT.getOrDefault(event, GENERAL).take();
        // The notice of the longer cut is logged even if the second has no room for it.
        if (left >= 0 || leftOfMinute == 0) {
            String period = leftOfMinute == 0 ? "minute" : left == 0 ? "second" : null;
            String tail = period == null ? "" : " (further lines of this kind are left out for this " + period + ")";
            logger.log(level, new Entry(printable(shortened(message)) + tail, event, peer), cause);
        }
    }

    /** Cuts the middle out, since the peer and the reason may stand at either end. */
    private static String shortened(String message) {
        return message.length() <= MAX_CHARACTERS
                ? message
                : message.substring(0, MAX_CHARACTERS / 2) + "..."
                        + message.substring(message.length() - MAX_CHARACTERS / 2);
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
        private final int linesPerPeriod;
        private final long periodNanos;
        private long periodBegan = Verbena.nanoTime();
        private int lines;

        Budget(int linesPerPeriod, TimeUnit period) {
            this.linesPerPeriod = linesPerPeriod;
            periodNanos = period.toNanos(1);
        }

        /** Counts a line, and returns how many more this period has room for, which is negative if it had none for this one. */
        synchronized int take() {
            long now = Verbena.nanoTime();
            if (now - periodBegan > periodNanos) {
                periodBegan = now;
                lines = 0;
            }
            return linesPerPeriod - ++lines;
        }
    }
}
