package dev.verbena.common;

import dev.verbena.Addresses;
import dev.verbena.ConnectRequest;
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

    /** How many hosts must flood at once before another's lines are lost. */
    private static final int NOISY_HOSTS = 5;

    private static final LogLimit GENERAL = new LogLimit(50, 50, TimeUnit.SECONDS);

    /** Each event has its own, so that a flood of refusals hides no login. */
    private static final Map<PeerEvent, LogLimit> BY_EVENT = new EnumMap<>(PeerEvent.class);

    /** Another host cannot otherwise write to this machine's log, and must not fill its disk by going on for days. */
    private static final Map<PeerEvent, LogLimit> OF_OTHER_HOSTS = new EnumMap<>(PeerEvent.class);

    static {
        for (PeerEvent event : PeerEvent.values()) {
            int perSecond = event.level.getSeverity() > Level.INFO.getSeverity() ? 50 : 500;
            int perMinute = 2 * perSecond;
            BY_EVENT.put(event, new LogLimit(perSecond, NOISY_HOSTS * perSecond, TimeUnit.SECONDS));
            OF_OTHER_HOSTS.put(event, new LogLimit(perMinute, NOISY_HOSTS * perMinute, TimeUnit.MINUTES));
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
        long now = Verbena.nanoTime();
        LogLimit ofOtherHosts = host == null || host.isLoopbackAddress() ? null : OF_OTHER_HOSTS.get(event);
        LogLimit.Result result = ofOtherHosts == null ? LogLimit.Result.WITHIN : ofOtherHosts.take(host, now);
        String period = "minute";
        // The notice of the longer cut is logged even if the second has no room for it.
        if (result == LogLimit.Result.WITHIN) {
            result = BY_EVENT.getOrDefault(event, GENERAL).take(host, now);
            period = "second";
        }
        if (result != LogLimit.Result.EXCEEDED) {
            logger.log(level, new Entry(printable(shortened(message)) + noticeOf(result, period), event, peer), cause);
        }
    }

    private static String noticeOf(LogLimit.Result result, String period) {
        if (result == LogLimit.Result.WITHIN) {
            return "";
        }
        String scope = result == LogLimit.Result.LAST_OF_HOST ? " about this host" : "";
        return " (further lines of this kind" + scope + " are left out for this " + period + ")";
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
        public static Peer of(ConnectRequest request) {
            return new Peer(request.peer().address(), "rdma");
        }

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
}
