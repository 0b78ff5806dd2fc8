package dev.verbena.cli.support;

import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Turns the values of {@code --allow} into the addresses and networks that the libraries take. */
public final class AllowedHosts {
    /** Its last label starts with a letter, so that a mistyped address is never looked up. */
    private static final Pattern NAME = Pattern.compile("([\\w-]+\\.)*[A-Za-z][\\w-]*\\.?");

    private static final Pattern WITH_NETMASK = Pattern.compile("([\\d.]+)/(\\d+(?:\\.\\d+){3})");

    private AllowedHosts() {}

    /** Adds each value to a server's options. A name is looked up now, and stands for all of its addresses. */
    public static <T> T addTo(T options, BiFunction<T, String, T> adder, List<String> values, GlobalOptions verbena)
            throws IOException {
        T result = options;
        try {
            for (String value : values) {
                for (String network : networksOf(value.strip())) {
                    result = adder.apply(result, network);
                }
            }
        } catch (IllegalArgumentException e) {
            throw verbena.usageError("--allow: " + e.getMessage());
        }
        return result;
    }

    static List<String> networksOf(String value) throws IOException {
        if (value.equalsIgnoreCase("localhost")) {
            return List.of("127.0.0.1", "::1");
        }
        Matcher masked = WITH_NETMASK.matcher(value);
        if (masked.matches()) {
            return List.of(masked.group(1) + '/' + prefixLengthOf(masked.group(2)));
        }
        return NAME.matcher(value).matches() ? addressesOf(value) : List.of(value);
    }

    private static int prefixLengthOf(String netmask) {
        int mask = ByteBuffer.wrap(Inet4Address.ofLiteral(netmask).getAddress()).getInt();
        if (Integer.bitCount(mask) + Integer.numberOfTrailingZeros(mask) != Integer.SIZE) {
            throw new IllegalArgumentException("'" + netmask + "' is not a netmask; write it as 255.255.255.0 or 24");
        }
        return Integer.bitCount(mask);
    }

    /** Debian maps a machine's own name to loopback. Allowing that address would trust every local user, unasked. */
    private static List<String> addressesOf(String name) throws IOException {
        List<InetAddress> addresses = HostAndPort.lookUpAll(name);
        if (addresses.stream().anyMatch(InetAddress::isLoopbackAddress)) {
            throw new IllegalArgumentException("'" + name + "' is this machine, which is always admitted;"
                    + " leave it out, or write localhost to trust every local user");
        }
        return addresses.stream()
                .map(address -> address.getHostAddress().replaceFirst("%.*", ""))
                .toList();
    }
}
