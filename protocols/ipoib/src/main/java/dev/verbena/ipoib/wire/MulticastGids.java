package dev.verbena.ipoib.wire;

import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** Maps the link's IP multicast groups to multicast groups of the fabric. */
public final class MulticastGids {
    public static final IpAddress BROADCAST = literal("255.255.255.255");
    public static final IpAddress ALL_HOSTS = literal("224.0.0.1");
    public static final IpAddress ALL_NODES = literal("ff02::1");

    private static final IpAddress SOLICITED_NODES = literal("ff02::1:ff00:0");
    private static final IpAddress IPV4_FABRIC_GROUPS = literal("239.192.0.0");
    private static final long IPV4_SIGNATURE = 0xFF12_401BL << 32;
    private static final long IPV6_SIGNATURE = 0xFF12_601BL << 32;
    private static final int DEFAULT_PARTITION = 0xFFFF;

    private MulticastGids() {}

    private static IpAddress literal(String text) {
        return IpAddress.of(InetAddress.ofLiteral(text));
    }

    public static IpAddress solicitedNodeOf(IpAddress address) {
        return new IpAddress(SOLICITED_NODES.high, SOLICITED_NODES.low | (address.low & 0xFF_FFFF));
    }

    /** On an IPv6 fabric it is the MGID of RFC 4391, 4. An IPv4 fabric has room only for the network's number and 16 bits of that. */
    public static IpAddress onFabric(IpAddress group, int network, boolean ipv6Fabric) {
        long partition = (long) (DEFAULT_PARTITION - network) << 16;
        IpAddress mgid = group.isIpv6()
                ? new IpAddress(IPV6_SIGNATURE | partition | (group.high & 0xFFFF), group.low)
                : new IpAddress(
                        IPV4_SIGNATURE | partition,
                        group.low & (group.equals(BROADCAST) ? 0xFFFF_FFFFL : 0x0FFF_FFFFL));
        return ipv6Fabric
                ? mgid
                : new IpAddress(
                        0,
                        IPV4_FABRIC_GROUPS.low
                                + ((long) network << 16)
                                + Checksum.of(MemorySegment.ofArray(mgid.toBytes()), 0, 16, 0));
    }
}
