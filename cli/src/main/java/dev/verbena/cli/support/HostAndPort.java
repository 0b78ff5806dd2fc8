package dev.verbena.cli.support;

import dev.verbena.RdmaException;
import dev.verbena.common.Failures;
import dev.verbena.common.TcpSockets;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/**
 * An address as it was typed. Parsing looks nothing up, since a bad name is a failure and not wrong usage.
 *
 * @param host empty if only a port was given
 */
public record HostAndPort(String host, OptionalInt port) {
    /** What stands for the bound address or loopback, and the default port. */
    public static final HostAndPort DEFAULT = new HostAndPort("", OptionalInt.empty());

    private static final Pattern BRACKETED = Pattern.compile("\\[([^\\[\\]]+)](?::(.*))?");
    private static final Pattern PLAIN = Pattern.compile("([\\w.-]*)(?::([^:]*))?");
    private static final String OCTET = "(25[0-5]|2[0-4]\\d|1?\\d?\\d)";
    private static final Pattern IPV4 = Pattern.compile(OCTET + "(\\." + OCTET + "){3}");
    private static final int LAST_PORT = 65535;

    public static HostAndPort parse(String text) {
        Matcher bracketed = BRACKETED.matcher(text);
        if (bracketed.matches()) {
            return new HostAndPort(checkIpv6(bracketed.group(1), text), parsePort(bracketed.group(2)));
        }
        if (text.matches("\\d+")) {
            return new HostAndPort("", parsePort(text));
        }
        Matcher plain = PLAIN.matcher(text);
        if (plain.matches() && !text.isEmpty()) {
            return new HostAndPort(checkIpv4OrName(plain.group(1), text), parsePort(plain.group(2)));
        }
        return new HostAndPort(checkIpv6(text, text), OptionalInt.empty());
    }

    private static String checkIpv6(String host, String text) {
        try {
            // Whether the interface of a scope exists is found out later.
            Inet6Address.ofLiteral(host.replaceFirst("%[\\w.-]+$", ""));
            return host;
        } catch (IllegalArgumentException e) {
            throw malformed(text);
        }
    }

    /** The JDK would take "10.1" for 10.0.0.1, which is nearly always a slip. */
    private static String checkIpv4OrName(String host, String text) {
        if (host.matches("[\\d.]+") && !IPV4.matcher(host).matches()) {
            throw malformed(text);
        }
        return host;
    }

    private static OptionalInt parsePort(@Nullable String text) {
        if (text == null) {
            return OptionalInt.empty();
        }
        if (!text.matches("\\d{1,5}") || Integer.parseInt(text) > LAST_PORT) {
            throw new TypeConversionException("'" + text + "' is not a port; give a number from 0 to " + LAST_PORT);
        }
        return OptionalInt.of(Integer.parseInt(text));
    }

    private static TypeConversionException malformed(String text) {
        return new TypeConversionException(
                "'" + text + "' is not an address; write it as host, 192.0.2.1:7174 or [::1]:7174");
    }

    /**
     * Looks the host up. With no host, this is the bound address or else loopback.
     *
     * @param bound the local address, whose family is preferred where a name has several addresses
     */
    public InetSocketAddress resolve(int defaultPort, @Nullable InetAddress bound) throws IOException {
        return new InetSocketAddress(host.isEmpty() ? local(bound) : lookUp(bound), port.orElse(defaultPort));
    }

    private static InetAddress local(@Nullable InetAddress bound) {
        if (bound != null && !bound.isAnyLocalAddress()) {
            return bound;
        }
        return bound instanceof Inet6Address ? Inet6Address.ofLiteral("::1") : InetAddress.getLoopbackAddress();
    }

    private InetAddress lookUp(@Nullable InetAddress bound) throws IOException {
        List<InetAddress> all = lookUpAll(host);
        return all.stream()
                .filter(one -> bound != null && (one instanceof Inet4Address) == (bound instanceof Inet4Address))
                .findFirst()
                .orElse(all.getFirst());
    }

    static List<InetAddress> lookUpAll(String host) throws IOException {
        try {
            return List.of(InetAddress.getAllByName(host));
        } catch (UnknownHostException e) {
            // A resolver that lacks descriptors reports an unknown name.
            requireDescriptors(host);
            throw new UnknownHostException("cannot resolve '" + host + "'; check the spelling, or give an IP address");
        }
    }

    private static void requireDescriptors(String host) throws IOException {
        try {
            TcpSockets.open().close();
        } catch (RdmaException e) {
            throw Failures.withMessage("cannot look '" + host + "' up: " + e.getMessage(), e);
        }
    }

    /** Parses an option that is a port alone. */
    public static final class Port implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            return parsePort(text).orElseThrow();
        }
    }
}
