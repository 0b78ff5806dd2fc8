package dev.verbena.ipoib.wire;

import dev.verbena.common.AllowList.Network;

/**
 * An address with its network.
 *
 * @param length as it is written, so at most 32 for IPv4
 */
public record IpPrefix(IpAddress address, int length) {
    /** An address alone stands for itself. */
    public static IpPrefix parse(String text) {
        Network parsed = Network.parse(text)
                .orElseThrow(() -> new IllegalArgumentException("'" + text
                        + "' is not an address with the length of its prefix, such as 10.0.0.1/24 or fd00::1/64"));
        return new IpPrefix(IpAddress.of(parsed.address()), parsed.bits());
    }

    /** The port has no GUID, so its GID, folded in half, stands in (RFC 4391, 8). */
    public static IpPrefix linkLocal(IpAddress gid) {
        return new IpPrefix(new IpAddress(0xFE80L << 48, gid.low ^ (gid.high * 0x9E37_79B9_7F4A_7C15L)), 64);
    }

    public boolean contains(IpAddress other) {
        long high = address.high ^ other.high;
        int common =
                high != 0 ? Long.numberOfLeadingZeros(high) : 64 + Long.numberOfLeadingZeros(address.low ^ other.low);
        return other.isIpv6() == address.isIpv6() && common >= (address.isIpv6() ? length : 96 + length);
    }

    public boolean hasBroadcast(IpAddress other) {
        long hosts = (1L << (32 - length)) - 1;
        return !address.isIpv6() && length < 31 && contains(other) && (other.low & hosts) == hosts;
    }

    @Override
    public String toString() {
        return address + "/" + length;
    }
}
