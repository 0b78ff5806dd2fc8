package dev.verbena.ipoib.link;

import dev.verbena.common.Log;
import dev.verbena.ipoib.link.Tally.Count;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.Ip;
import dev.verbena.ipoib.wire.Packet;
import dev.verbena.ipoib.wire.Prefix;
import dev.verbena.ipoib.wire.Resolution;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Which station has which IP address. A queue pair's number does not outlast a restart (RFC 4391, 9.4), so one that is in use is asked
 * again every few seconds.
 */
final class Neighbours {
    private static final int MAX_ENTRIES = 1024;
    private static final long PROBE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long TRUST_NANOS = TimeUnit.SECONDS.toNanos(3);
    private static final long UNUSED_NANOS = TimeUnit.SECONDS.toNanos(60);
    private static final int PROBES = 3;

    /** A neighbour that has answered before may only be busy. */
    private static final int PROBES_OF_THE_KNOWN = 10;

    private static final int ANNOUNCEMENTS = 3;

    /** Keeps a tick short, and the link quiet, however many entries are due. */
    private static final int PROBES_PER_TICK = 32;

    private final Link link;
    private final LinkedHashMap<Ip, Entry> entries = new LinkedHashMap<>(16, 0.75f, true);
    private int announced;
    private long announceAt;

    Neighbours(Link link) {
        this.link = link;
        announceAt = link.now;
    }

    /** Returns null if it has taken the packet, to send once the address is known. */
    @Nullable
    Station resolve(Ip address, Packet packet) {
        Entry entry = entries.get(address);
        if (entry == null) {
            entry = add(address.copy());
            probe(entry);
        }
        entry.usedAt = link.now;
        if (entry.station == null && !link.backlog.hold(packet, entry.held)) {
            link.tally.increment(Count.DROPPED_UNRESOLVED);
        }
        return entry.station;
    }

    private Entry add(Ip address) {
        if (entries.size() == MAX_ENTRIES) {
            forget(entries.pollFirstEntry().getValue());
        }
        Entry entry = new Entry(address, link.now);
        entries.put(address, entry);
        link.tally.increment(Count.NEIGHBOURS_KNOWN);
        return entry;
    }

    private void forget(Entry entry) {
        link.tally.add(Count.NEIGHBOURS_KNOWN, -1);
        for (byte[] packet; (packet = link.backlog.takeFrom(entry.held)) != null; ) {
            link.tally.increment(Count.DROPPED_UNRESOLVED);
            link.complaints.unreachable(packet);
        }
        if (entry.station != null) {
            entry.station.release();
        }
    }

    private void probe(Entry entry) {
        Ip own = link.plan.sourceFor(entry.address);
        if (own != null) {
            // The first goes where the neighbour was, which spares all others.
            link.egress.sendControl(
                    new Resolution(true, own, link.own, entry.address, true), entry.probes == 0 ? entry.station : null);
        }
        entry.probes++;
        entry.probeAt = link.now + PROBE_NANOS;
    }

    void onMessage(Resolution message, HardwareAddress from) {
        HardwareAddress.Flagged hardware = message.hardware();
        if (hardware != null && !hardware.address().gid().equals(from.gid())) {
            // Or one host could turn this one's traffic on any other.
            link.tally.increment(Count.DROPPED_MALFORMED);
            return;
        }
        boolean asksUs = message.asks() && link.plan.isOwn(message.target());
        if (link.plan.isOwn(message.sender())) {
            link.tally.increment(Count.ADDRESS_CONFLICTS);
            Log.warn("the host " + from.gid() + " also has the address " + message.sender()
                    + "; give one of the two another");
        } else if (hardware != null && !message.sender().isUnspecified()) {
            learn(message, hardware, asksUs);
        }
        if (asksUs) {
            answer(message, hardware != null ? hardware.address() : from);
        }
    }

    private void learn(Resolution message, HardwareAddress.Flagged hardware, boolean isNeeded) {
        Entry known = entries.get(message.sender());
        Entry entry = known == null && isNeeded ? add(message.sender()) : known;
        Station before = entry == null ? null : entry.station;
        if (entry == null || (before != null && !message.overrides() && !before.address.equals(hardware.address()))) {
            return;
        }
        Station station = Station.hold(link, hardware.address());
        station.connects = hardware.connects();
        station.isAnswering = true;
        entry.station = station;
        if (before != null) {
            before.release();
        }
        entry.probes = 0;
        entry.heardAt = link.now;
        entry.probeAt = link.now + TRUST_NANOS;
        link.backlog.resume(entry.held);
    }

    private void answer(Resolution question, HardwareAddress to) {
        Station station = Station.hold(link, to);
        boolean toAll = question.sender().isIpv6() && question.sender().isUnspecified();
        link.egress.sendControl(
                new Resolution(false, /* sender= */ question.target(), link.own, /* target= */ question.sender(), true),
                toAll ? null : station);
        station.release();
    }

    void onTick() {
        if (announced < ANNOUNCEMENTS && link.now - announceAt >= 0) {
            announced++;
            announceAt = link.now + PROBE_NANOS;
            link.plan.addresses().stream()
                    .map(Prefix::address)
                    .forEach(own ->
                            link.egress.sendControl(new Resolution(!own.isIpv6(), own, link.own, own, true), null));
        }
        int budget = PROBES_PER_TICK;
        for (Entry entry : List.copyOf(entries.values())) {
            boolean isDue =
                    link.now - entry.probeAt >= 0 && (entry.station == null || entry.usedAt - entry.heardAt > 0);
            if (link.now - entry.usedAt > UNUSED_NANOS
                    || (isDue && entry.probes >= (entry.station == null ? PROBES : PROBES_OF_THE_KNOWN))) {
                entries.remove(entry.address);
                forget(entry);
            } else if (isDue && budget-- > 0) {
                probe(entry);
            }
        }
    }

    private static final class Entry {
        final Ip address;
        final Backlog.Queue held = new Backlog.Queue();
        long usedAt;
        long heardAt;
        long probeAt;
        int probes;

        @Nullable
        Station station;

        Entry(Ip address, long now) {
            this.address = address;
            usedAt = now;
        }
    }
}
