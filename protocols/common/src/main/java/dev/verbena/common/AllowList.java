package dev.verbena.common;

import java.math.BigInteger;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The hosts that a server admits: its own machine, and the networks that are added. Immutable. */
public final class AllowList {
    public static final AllowList THIS_MACHINE = new AllowList(List.of());

    private static final Pattern CIDR = Pattern.compile("\\[?([0-9A-Fa-f:.]+)]?(?:/(\\d{1,3}))?");
    private static final Pattern FOUR_OCTETS = Pattern.compile("(0|[1-9]\\d*)(\\.(0|[1-9]\\d*)){3}");

    private final List<Network> networks;

    private AllowList(List<Network> networks) {
        this.networks = networks;
    }

    /**
     * Adds an address, or a network such as {@code 192.0.2.0/24}.
     *
     * @throws IllegalArgumentException if it is neither
     */
    public AllowList plus(String cidr) {
        Network added = Network.parse(cidr)
                .orElseThrow(() -> new IllegalArgumentException(
                        "'" + cidr + "' is not a network; write it as 192.0.2.7, 192.0.2.0/24 or 2001:db8::/64"));
        return new AllowList(Stream.concat(networks.stream(), Stream.of(added)).toList());
    }

    /** Returns whether a peer may connect to one of this machine's addresses. */
    public boolean admits(InetAddress peer, InetAddress local) {
        return peer.isLoopbackAddress() || peer.equals(local) || lists(peer);
    }

    /** Returns whether a host is in one of the networks that were added. */
    public boolean lists(InetAddress host) {
        return networks.stream().anyMatch(one -> one.contains(host));
    }

    /** Returns whether a network lies inside 127.0.0.0/8 or is ::1. That is how a list says to trust every local user. */
    public boolean namesLoopback() {
        return networks.stream().anyMatch(Network::isLoopback);
    }

    /** An address, with the length of its prefix. */
    public record Network(InetAddress address, int bits) {
        /** An address alone stands for itself. Never looks a name up. */
        public static Optional<Network> parse(String cidr) {
            Matcher parts = CIDR.matcher(cidr.strip());
            // The JDK would take "10.1" for 10.0.0.1.
            if (!parts.matches()
                    || !(parts.group(1).contains(":")
                            || FOUR_OCTETS.matcher(parts.group(1)).matches())) {
                return Optional.empty();
            }
            try {
                InetAddress address = InetAddress.ofLiteral(parts.group(1));
                int most = address.getAddress().length * Byte.SIZE;
                int bits = parts.group(2) == null ? most : Integer.parseInt(parts.group(2));
                return bits <= most ? Optional.of(new Network(address, bits)) : Optional.empty();
            } catch (IllegalArgumentException noAddress) {
                return Optional.empty();
            }
        }

        boolean isLoopback() {
            return address.isLoopbackAddress() && bits >= (address instanceof Inet4Address ? 8 : 128);
        }

        boolean contains(InetAddress host) {
            byte[] own = address.getAddress();
            byte[] other = host.getAddress();
            int hostBits = own.length * Byte.SIZE - bits;
            return own.length == other.length
                    && new BigInteger(1, own).xor(new BigInteger(1, other)).bitLength() <= hostBits;
        }
    }
}
