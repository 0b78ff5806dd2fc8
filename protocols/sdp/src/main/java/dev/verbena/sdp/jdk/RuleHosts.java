package dev.verbena.sdp.jdk;

import dev.verbena.common.AllowList;
import java.net.InetAddress;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The hosts that a rule names: all, an address, a network, or the addresses of a name. Thread-safe.
 *
 * <p>The first use of {@link InetAddress} fixes the JDK's resolver and its choice of IPv4 or IPv6, which the program may still want to
 * configure. So the text is checked without that class, and resolved once, when a socket first needs it.
 */
final class RuleHosts implements Predicate<InetAddress> {
    static final RuleHosts ANY = new RuleHosts("*");

    private static final String NUMERIC = "[\\d.]+|.*[:/].*";
    private static final String OCTET = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
    private static final Pattern IPV4 =
            Pattern.compile("\\[?" + OCTET + "(\\." + OCTET + "){3}]?(/0?(3[0-2]|[0-2]?\\d))?");
    private static final Pattern IPV6 = Pattern.compile("\\[?([\\p{XDigit}:.]+)]?(/(12[0-8]|1[01]\\d|0?\\d?\\d))?");

    private final String text;
    private volatile @Nullable Predicate<InetAddress> resolved;

    /** Guarded by this. The program's resolver may itself connect, which asks the rules again. */
    private boolean isResolving;

    RuleHosts(String text) {
        this.text = text;
    }

    static boolean isValid(String text) {
        if (!text.matches(NUMERIC)) {
            return text.matches("\\*|[\\p{L}\\d_.-]+");
        }
        Matcher ipv6 = IPV6.matcher(text);
        try {
            return IPV4.matcher(text).matches()
                    || (ipv6.matches() && new URI("//[" + ipv6.group(1) + "]").getHost() != null);
        } catch (URISyntaxException e) {
            return false;
        }
    }

    @Override
    public boolean test(InetAddress address) {
        Predicate<InetAddress> known = resolved;
        return text.equals("*") || (known == null ? resolveOnce() : known).test(address);
    }

    private synchronized Predicate<InetAddress> resolveOnce() {
        Predicate<InetAddress> known = resolved;
        if (known != null) {
            return known;
        }
        if (isResolving) {
            return _ -> false;
        }
        isResolving = true;
        try {
            known = text.matches(NUMERIC)
                    ? AllowList.THIS_MACHINE.plus(text)::lists
                    : List.of(InetAddress.getAllByName(text))::contains;
        } catch (UnknownHostException | IllegalArgumentException e) {
            Notices.once("the rule for the host '" + text + "' moves nothing: " + e.getMessage());
            known = _ -> false;
        } finally {
            isResolving = false;
        }
        resolved = known;
        return known;
    }

    @Override
    public String toString() {
        return text;
    }
}
