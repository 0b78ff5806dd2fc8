package dev.verbena.ipoib.wire;

import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** Which group of the fabric carries a group of the link's. */
public final class GroupIds {
    public static final Ip BROADCAST = literal("255.255.255.255");
    public static final Ip ALL_HOSTS = literal("224.0.0.1");
    public static final Ip ALL_NODES = literal("ff02::1");

    private static final Ip SOLICITED_NODES = literal("ff02::1:ff00:0");
    private static final Ip IPV4_FABRIC_GROUPS = literal("239.192.0.0");
    private static final long IPV4_SIGNATURE = 0xFF12_401BL << 32;
    private static final long IPV6_SIGNATURE = 0xFF12_601BL << 32;
    private static final int DEFAULT_PARTITION = 0xFFFF;

    private GroupIds() {}

    private static Ip literal(String text) {
        return Ip.of(InetAddress.ofLiteral(text));
    }

    public static Ip solicitedNodeOf(Ip address) {
        return new Ip(SOLICITED_NODES.high(), SOLICITED_NODES.low() | (address.low() & 0xFF_FFFF));
    }

    /** On an IPv6 fabric it is the MGID of RFC 4391, 4. An IPv4 fabric has room only for the network's number and 16 bits of that. */
    public static Ip onFabric(Ip group, int network, boolean ipv6Fabric) {
        long partition = (long) (DEFAULT_PARTITION - network) << 16;
        Ip mgid = group.isIpv6()
                ? new Ip(IPV6_SIGNATURE | partition | (group.high() & 0xFFFF), group.low())
                : new Ip(
                        IPV4_SIGNATURE | partition,
                        group.low() & (group.equals(BROADCAST) ? 0xFFFF_FFFFL : 0x0FFF_FFFFL));
        return ipv6Fabric
                ? mgid
                : new Ip(
                        0,
                        IPV4_FABRIC_GROUPS.low()
                                + ((long) network << 16)
                                + Checksum.of(MemorySegment.ofArray(mgid.toBytes()), 0, 16, 0));
    }
}
