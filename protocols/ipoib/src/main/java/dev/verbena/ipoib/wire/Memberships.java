package dev.verbena.ipoib.wire;

import java.lang.foreign.MemorySegment;
import java.util.function.BiConsumer;

/** Reads from a host's own IGMP and MLD reports which groups it joins and leaves (RFC 2236, 2710, 3376, 3810). */
public final class Memberships {
    private static final int IGMP_V1_REPORT = 0x12;
    private static final int IGMP_V2_REPORT = 0x16;
    private static final int IGMP_LEAVE = 0x17;
    private static final int IGMP_V3_REPORT = 0x22;
    private static final int MLD_REPORT = 131;
    private static final int MLD_DONE = 132;
    private static final int MLD_V2_REPORT = 143;
    private static final int IS_INCLUDE = 1;
    private static final int TO_INCLUDE = 3;
    private static final int BLOCK = 6;
    private static final int RECORDS_AT = 8;

    private Memberships() {}

    /** Tells {@code change} of each group, and whether the host is in it now. Other packets tell it nothing. */
    public static void read(Packet packet, BiConsumer<Ip, Boolean> change) {
        int type = packet.typeIn(packet.isIpv6() ? Packet.ICMPV6 : Packet.IGMP);
        int at = packet.payloadAt();
        switch (type) {
            case IGMP_V1_REPORT, IGMP_V2_REPORT, IGMP_LEAVE -> tell(packet, at + 4, type != IGMP_LEAVE, change);
            case MLD_REPORT, MLD_DONE -> tell(packet, at + 8, type != MLD_DONE, change);
            case IGMP_V3_REPORT, MLD_V2_REPORT -> readRecords(packet, at, change);
            default -> {}
        }
    }

    private static void readRecords(Packet packet, int start, BiConsumer<Ip, Boolean> change) {
        int addressBytes = packet.isIpv6() ? 16 : 4;
        int at = start + RECORDS_AT;
        for (int left = at < packet.length() ? packet.charAt(at - 2) : 0;
                left > 0 && at + 4 < packet.length();
                left--) {
            int kind = packet.byteAt(at);
            int sources = packet.charAt(at + 2);
            if (kind != BLOCK) {
                tell(packet, at + 4, sources > 0 || (kind != IS_INCLUDE && kind != TO_INCLUDE), change);
            }
            at += 4 + addressBytes * (1 + sources) + 4 * packet.byteAt(at + 1);
        }
    }

    private static void tell(Packet packet, int at, boolean isMember, BiConsumer<Ip, Boolean> change) {
        if (at + (packet.isIpv6() ? 16 : 4) <= packet.length()) {
            Ip group = new Ip().read(MemorySegment.ofArray(packet.toBytes()), at, packet.isIpv6());
            if (group.isMulticast()) {
                change.accept(group, isMember);
            }
        }
    }
}
