package dev.verbena;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** Writes addresses as people type them. */
public final class Addresses {
    private Addresses() {}

    /** Returns {@code 192.0.2.1:7471} or {@code [2001:db8::1]:7471}. Never looks a name up. */
    public static String format(InetSocketAddress address) {
        InetAddress host = address.getAddress();
        String text = host == null ? address.getHostString() : format(host);
        return (host instanceof Inet6Address ? '[' + text + ']' : text) + ':' + address.getPort();
    }

    /** Returns the address alone, with IPv6 in the short form of RFC 5952. */
    public static String format(InetAddress address) {
        String text = address.getHostAddress();
        if (!(address instanceof Inet6Address)) {
            return text;
        }
        int percent = text.indexOf('%');
        String scope = percent < 0 ? "" : text.substring(percent);
        String groups = ':' + text.substring(0, text.length() - scope.length()) + ':';
        for (int zeros = 8; zeros >= 2; zeros--) {
            String run = ":0".repeat(zeros) + ':';
            int at = groups.indexOf(run);
            if (at >= 0) {
                String head = at == 0 ? "" : groups.substring(1, at);
                String tail = groups.substring(at + run.length());
                return head + "::" + (tail.isEmpty() ? "" : tail.substring(0, tail.length() - 1)) + scope;
            }
        }
        return text;
    }
}
