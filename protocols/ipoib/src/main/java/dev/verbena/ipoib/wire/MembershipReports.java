package dev.verbena.ipoib.wire;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/** Reads from a host's own IGMP and MLD reports which groups it joins and leaves (RFC 2236, 2710, 3376, 3810). */
public final class MembershipReports {
    private static final int IGMP_V1_REPORT = 0x12;
    private static final int IGMP_V2_REPORT = 0x16;
    private static final int IGMP_LEAVE = 0x17;
    private static final int IGMP_V3_REPORT = 0x22;
    private static final int MLD_REPORT = 131;
    private static final int MLD_DONE = 132;
    private static final int MLD_V2_REPORT = 143;
    private static final int IS_INCLUDE = 1;
    private static final int TO_INCLUDE = 3;
    private static final int ALLOW = 5;
    private static final int BLOCK = 6;
    private static final int RECORDS_AT = 8;
    private static final int MAX_GROUPS = 1024;
    private static final int MAX_SOURCES = 64;

    /** Stands for all sources, or for more than are kept. */
    private static final IpAddress ANY = new IpAddress();

    private final BiConsumer<IpAddress, Boolean> change;

    /** For each group, the sources that the host listens to. It leaves with the last. */
    private final Map<IpAddress, Set<IpAddress>> sources = new HashMap<>();

    /** {@code change} is told of each group in a report, and whether the host is in it now. */
    public MembershipReports(BiConsumer<IpAddress, Boolean> change) {
        this.change = change;
    }

    /** Passes over what is not a report. */
    public void read(IpPacket packet) {
        int type = packet.typeIn(packet.isIpv6() ? IpPacket.ICMPV6 : IpPacket.IGMP);
        int at = packet.payloadAt();
        switch (type) {
            case IGMP_V1_REPORT, IGMP_V2_REPORT, MLD_REPORT -> apply(packet, at + (packet.isIpv6() ? 8 : 4), 0, 0);
            case IGMP_LEAVE, MLD_DONE -> apply(packet, at + (packet.isIpv6() ? 8 : 4), TO_INCLUDE, 0);
            case IGMP_V3_REPORT, MLD_V2_REPORT -> readRecords(packet, at);
            default -> {}
        }
    }

    private void readRecords(IpPacket packet, int start) {
        int at = start + RECORDS_AT;
        for (int left = at < packet.length() ? packet.charAt(at - 2) : 0;
                left > 0 && at + 4 < packet.length();
                left--) {
            apply(packet, at + 4, packet.byteAt(at), packet.charAt(at + 2));
            at += 4 + packet.addressBytes() * (1 + packet.charAt(at + 2)) + 4 * packet.byteAt(at + 1);
        }
    }

    /** Takes a group, and the sources behind it. */
    private void apply(IpPacket packet, int at, int kind, int count) {
        if (at + (1 + count) * packet.addressBytes() > packet.length()
                || !packet.addressAt(at, new IpAddress()).isMulticast()) {
            return;
        }
        IpAddress group = packet.addressAt(at, new IpAddress());
        List<IpAddress> named = IntStream.rangeClosed(1, count)
                .mapToObj(index -> packet.addressAt(at + index * packet.addressBytes(), new IpAddress()))
                .toList();
        Set<IpAddress> heard =
                new HashSet<>(kind == ALLOW || kind == BLOCK ? sources.getOrDefault(group, Set.of()) : Set.of());
        switch (kind) {
            case IS_INCLUDE, TO_INCLUDE, ALLOW -> heard.addAll(named);
            case BLOCK -> named.forEach(heard::remove);
            default -> heard.add(ANY);
        }
        sources.remove(group);
        if (!heard.isEmpty() && sources.size() < MAX_GROUPS) {
            sources.put(group, heard.size() > MAX_SOURCES ? Set.of(ANY) : heard);
        }
        change.accept(group, !heard.isEmpty());
    }
}
