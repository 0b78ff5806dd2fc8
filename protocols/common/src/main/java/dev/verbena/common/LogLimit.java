package dev.verbena.common;

import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Limits the lines of one kind in each period, for each host and for all hosts together. A line beyond its host's limit does not count
 * towards the total, so a noisy host hides no other. Only a line that is logged adds a host to the table, so the total bounds its size too.
 * Thread-safe.
 */
final class LogLimit {
    private final int maxOfHost;
    private final int maxOfAll;
    private final long periodNanos;
    private final Map<InetAddress, Integer> linesByHost = new HashMap<>();
    private long periodBegan;
    private int linesOfAll;

    LogLimit(int maxOfHost, int maxOfAll, TimeUnit period) {
        this.maxOfHost = maxOfHost;
        this.maxOfAll = maxOfAll;
        periodNanos = period.toNanos(1);
    }

    /** Counts a line, if the period has room for it. A line without a host has only the limit of all. */
    synchronized Result take(@Nullable InetAddress host, long nowNanos) {
        if (linesOfAll == 0 || nowNanos - periodBegan > periodNanos) {
            periodBegan = nowNanos;
            linesOfAll = 0;
            linesByHost.clear();
        }
        int linesOfHost = host == null ? 0 : linesByHost.getOrDefault(host, 0);
        if (linesOfAll == maxOfAll || linesOfHost == maxOfHost) {
            return Result.EXCEEDED;
        }
        linesOfAll++;
        if (host != null) {
            linesByHost.put(host, ++linesOfHost);
        }
        if (linesOfAll == maxOfAll) {
            return Result.LAST_OF_ALL;
        }
        return linesOfHost == maxOfHost ? Result.LAST_OF_HOST : Result.WITHIN;
    }

    synchronized int hostsTracked() {
        return linesByHost.size();
    }

    enum Result {
        WITHIN,
        LAST_OF_HOST,
        LAST_OF_ALL,
        EXCEEDED
    }
}
