package dev.verbena.sdp.jdk;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.verbena.common.AllowList;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Which addresses use SDP, in the form of the JDK's old {@code sdp.conf}. Immutable. */
public record RoutingRules(List<Rule> rules) {
    public static final String PROPERTY = "verbena.sdp.rules";
    public static final RoutingRules ALL =
            new RoutingRules(List.of(new Rule(true, _ -> true, 0, 0xFFFF), new Rule(false, _ -> true, 0, 0xFFFF)));

    private static final Pattern RULE =
            Pattern.compile("(?i)(bind|connect)\\h+(\\H+)\\h+(\\*|\\d{1,5})(?:\\h*-\\h*(\\*|\\d{1,5}))?");
    private static final int MAX_BYTES = 1 << 20;

    /** Takes the property's value: rules with semicolons between them, or the name of a file. */
    public static RoutingRules of(@Nullable String value) {
        if (value == null || value.isBlank()) {
            throw new IllegalArgumentException("say which addresses use SDP, as in -D" + PROPERTY
                    + "='connect 192.0.2.0/24 *; bind * 8080', or name a file of such lines there");
        }
        if (value.matches("(?is)\\s*(bind|connect)\\s.*")) {
            return parse(value, PROPERTY);
        }
        try (InputStream in = Files.newInputStream(Path.of(value))) {
            byte[] bytes = in.readNBytes(MAX_BYTES + 1);
            if (bytes.length > MAX_BYTES) {
                throw new IOException("it is longer than 1 MiB");
            }
            boolean wide = bytes.length > 1 && (bytes[0] ^ bytes[1]) == 1 && (bytes[0] & 0xFE) == 0xFE;
            return parse(new String(bytes, wide ? StandardCharsets.UTF_16 : UTF_8).replace("\uFEFF", ""), value);
        } catch (IOException e) {
            throw new IllegalArgumentException(
                    "cannot read the rules of SDP from " + value + ": " + Failures.describe(e), e);
        }
    }

    private static RoutingRules parse(String text, String source) {
        List<Rule> rules = new ArrayList<>();
        List<String> lines = text.lines().toList();
        for (int index = 0; index < lines.size(); index++) {
            for (String rule : lines.get(index)
                    .replaceFirst("#.*", "")
                    .replaceAll("\\h", " ")
                    .split(";", -1)) {
                try {
                    if (!rule.isBlank()) {
                        rules.add(parseRule(rule.strip()));
                    }
                } catch (IllegalArgumentException | UnknownHostException e) {
                    throw new IllegalArgumentException(
                            source + ", line " + (index + 1) + ": " + Log.printable(String.valueOf(e.getMessage())), e);
                }
            }
        }
        if (rules.isEmpty()) {
            Log.warn(source + " holds no rule, so all sockets keep TCP");
        }
        return new RoutingRules(List.copyOf(rules));
    }

    private static Rule parseRule(String text) throws UnknownHostException {
        Matcher parts = RULE.matcher(text);
        if (parts.matches()) {
            String last = requireNonNullElse(parts.group(4), parts.group(3));
            int lowest = parts.group(3).equals("*") ? 0 : Integer.parseInt(parts.group(3));
            int highest = last.equals("*") ? 0xFFFF : Integer.parseInt(last);
            if (lowest <= highest && highest <= 0xFFFF) {
                return new Rule(parts.group(1).equalsIgnoreCase("bind"), hosts(parts.group(2)), lowest, highest);
            }
        }
        throw new IllegalArgumentException(
                "'" + text
                        + "' is not a rule; write bind or connect, a host, a network or *, and a port, a range such as 1024-* or *");
    }

    private static Predicate<InetAddress> hosts(String text) throws UnknownHostException {
        if (text.equals("*")) {
            return _ -> true;
        }
        return text.matches("[\\d.]+|.*[:/].*")
                ? AllowList.THIS_MACHINE.plus(text)::lists
                : List.of(InetAddress.getAllByName(text))::contains;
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

    record Rule(boolean binds, Predicate<InetAddress> hosts, int lowest, int highest) {}
}
