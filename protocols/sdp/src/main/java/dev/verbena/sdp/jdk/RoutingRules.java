package dev.verbena.sdp.jdk;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.verbena.common.Log;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Which addresses use SDP, in the form of the JDK's old {@code sdp.conf}. Thread-safe.
 *
 * <p>The agent reads them before the program's {@code main}, so reading must not start the JDK's networking, as a file channel would.
 */
public record RoutingRules(List<Rule> rules) {
    public static final String PROPERTY = "verbena.sdp.rules";
    public static final String USAGE = "say which addresses use SDP, as in -D" + PROPERTY
            + "='connect 192.0.2.0/24 *; bind * 8080', or name a file of such lines there";
    public static final RoutingRules ALL = new RoutingRules(
            List.of(new Rule(true, RuleHosts.ANY, 0, 0xFFFF), new Rule(false, RuleHosts.ANY, 0, 0xFFFF)));

    private static final String FORM =
            "a rule is bind or connect, then a host, a network or *, then a port, a range or *,"
                    + " as in 'bind * 8080; connect 192.0.2.0/24 1024-*'";
    private static final Pattern PORTS = Pattern.compile("(\\*|\\d{1,5})(?: ?- ?(\\*|\\d{1,5}))?");
    private static final int MAX_BYTES = 1 << 20;

    /** Takes the property's value: rules with semicolons between them, or the name of a file. */
    public static RoutingRules of(@Nullable String value) {
        if (value == null || value.isBlank()) {
            throw new IllegalArgumentException(USAGE);
        }
        return of(value, PROPERTY);
    }

    /**
     * Takes rules or the name of a file.
     *
     * @param source where the user wrote the value
     * @throws IllegalArgumentException with one line that names the mistake
     */
    public static RoutingRules of(String value, String source) {
        if (value.matches("(?is)\\s*(bind|connect)\\s.*")) {
            return parse(value, source);
        }
        File file = new File(value);
        if (!file.exists() && isMeantAsRules(value)) {
            return parse(value, source);
        }
        try (InputStream in = new FileInputStream(file)) {
            byte[] bytes = in.readNBytes(MAX_BYTES + 1);
            if (bytes.length > MAX_BYTES) {
                throw new IOException("it is longer than 1 MiB");
            }
            // UTF-16 with a byte order mark is what Windows PowerShell writes.
            boolean wide = bytes.length > 1 && (bytes[0] ^ bytes[1]) == 1 && (bytes[0] & 0xFE) == 0xFE;
            return parse(new String(bytes, wide ? UTF_16 : UTF_8).replace("\uFEFF", ""), value);
        } catch (IOException e) {
            throw new IllegalArgumentException(
                    Log.printable(
                            file.exists()
                                    ? source + ": cannot read the file of rules: " + e.getMessage()
                                    : source + ": there is no file " + file.getAbsolutePath() + ", and '" + value
                                            + "' is not a rule either; " + FORM),
                    e);
        }
    }

    /** Tells a wrong rule from a missing file: the rule has quotes or punctuation, or ends in a port, or is a verb alone. */
    private static boolean isMeantAsRules(String value) {
        return !value.matches("(?s)(\\.*/|~|\\w:\\\\).*")
                && value.matches("(?is).*[*;,'\"].*|(.*[\\s:])?\\d+(-\\d+)?\\s*|\\s*(bind|connect)([:=].*)?");
    }

    private static RoutingRules parse(String text, String source) {
        List<Rule> rules = new ArrayList<>();
        String[] lines = text.split("\r\n?|\n", -1);
        for (int index = 0; index < lines.length; index++) {
            for (String part :
                    lines[index].replaceFirst("#.*", "").replaceAll("\\h+", " ").split(";", -1)) {
                String rule = part.strip();
                try {
                    if (!rule.isEmpty()) {
                        rules.add(parseRule(rule));
                    }
                } catch (IllegalArgumentException e) {
                    throw new IllegalArgumentException(
                            Log.printable(source + ", line " + (index + 1) + ": the rule '" + rule + "' "
                                    + e.getMessage() + "; " + FORM),
                            e);
                }
            }
        }
        if (rules.isEmpty()) {
            Notices.once(source + " holds no rule, so it moves nothing");
        }
        return new RoutingRules(List.copyOf(rules));
    }

    /** The message of a mistake continues "the rule ...". */
    private static Rule parseRule(String text) {
        require(
                !text.matches(".*['\"\u2018\u2019\u201C\u201D].*"),
                "has a quotation mark, which no shell has removed; where quoting is hard, name a file of rules");
        require(!text.contains(","), "has a comma; put spaces between its parts, and ';' between rules");
        String[] words = text.split(" ", 3);
        String verb = words[0].toLowerCase(Locale.ROOT);
        require(
                verb.equals("bind") || verb.equals("connect"),
                "starts with '" + words[0] + "', and not with bind (for a server) or connect (for a client)");
        require(words.length > 1, "has no host and no port; if they were given, put the whole option in quotes");
        if (words.length == 2) {
            require(!words[1].matches("([^:]*|\\[.*]):[\\d*-]+"), "has a colon before its port, where a space belongs");
            require(!PORTS.matcher(words[1]).matches(), "needs both a host and a port, of which either may be *");
            throw new IllegalArgumentException("has no port");
        }
        Matcher ports = PORTS.matcher(words[2]);
        require(!words[2].matches("(?i).* (bind|connect)\\b.*"), "runs into the next rule; put ';' between them");
        require(ports.matches(), "has '" + words[2] + "' in place of one port or range");
        String last = requireNonNullElse(ports.group(2), ports.group(1));
        int lowest = ports.group(1).equals("*") ? 0 : Integer.parseInt(ports.group(1));
        int highest = last.equals("*") ? 0xFFFF : Integer.parseInt(last);
        require(lowest <= 0xFFFF && highest <= 0xFFFF, "has a port above 65535");
        require(lowest <= highest, "has a range that ends before it starts");
        require(RuleHosts.isValid(words[1]), "has '" + words[1] + "' in place of a host or a network");
        return new Rule(verb.equals("bind"), new RuleHosts(words[1]), lowest, highest);
    }

    private static void require(boolean holds, String mistake) {
        if (!holds) {
            throw new IllegalArgumentException(mistake);
        }
    }

    boolean coverBind(InetSocketAddress local) {
        return cover(true, local);
    }

    boolean coverConnect(@Nullable SocketAddress peer) {
        return peer instanceof InetSocketAddress address && cover(false, address);
    }

    private boolean cover(boolean binds, InetSocketAddress address) {
        return !address.isUnresolved()
                && rules.stream()
                        .anyMatch(rule -> rule.binds == binds
                                && address.getPort() >= rule.lowest
                                && address.getPort() <= rule.highest
                                && rule.hosts.test(address.getAddress()));
    }

    /** Returns the rules, each once, as {@link #of} reads them. */
    @Override
    public String toString() {
        Set<String> texts = new LinkedHashSet<>();
        for (Rule rule : rules) {
            texts.add((rule.binds ? "bind " : "connect ") + rule.hosts + " " + rule.lowest + "-" + rule.highest);
        }
        return String.join("; ", texts);
    }

    public record Rule(boolean binds, RuleHosts hosts, int lowest, int highest) {}
}
