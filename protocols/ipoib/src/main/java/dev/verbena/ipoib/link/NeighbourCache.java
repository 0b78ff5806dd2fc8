package dev.verbena.ipoib.link;

import dev.verbena.common.Log;
import dev.verbena.ipoib.wire.ArpNdMessage;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import dev.verbena.ipoib.wire.IpPrefix;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Maps IP addresses to remote interfaces. A QPN does not outlast a restart (RFC 4391, 9.4), so an entry that is in use is probed
 * again every few seconds.
 */
final class NeighbourCache {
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

    private final LinkEngine link;
    private final LinkedHashMap<IpAddress, Entry> entries = new LinkedHashMap<>(16, 0.75f, true);
    private int announced;
    private long announceAt;

    NeighbourCache(LinkEngine link) {
        this.link = link;
        announceAt = link.now;
    }

    /** Returns null if it has taken the packet, to send once the address is known. */
    @Nullable
    RemoteInterface resolve(IpAddress address, IpPacket packet) {
        Entry entry = entries.get(address);
        if (entry == null) {
            entry = add(address.copy());
            probe(entry);
        }
        entry.usedAt = link.now;
        if (entry.remote == null && !link.pending.hold(packet, entry.held)) {
            link.count(LinkCounter.DROPPED_UNRESOLVED);
        }
        return entry.remote;
    }

    private Entry add(IpAddress address) {
        if (entries.size() == MAX_ENTRIES) {
            forget(entries.pollFirstEntry().getValue());
        }
        Entry entry = new Entry(address, link.now);
        entries.put(address, entry);
        link.count(LinkCounter.NEIGHBOURS_KNOWN);
        return entry;
    }

    private void forget(Entry entry) {
        link.count(LinkCounter.NEIGHBOURS_KNOWN, -1);
        for (byte[] packet; (packet = link.pending.takeFrom(entry.held)) != null; ) {
            link.count(LinkCounter.DROPPED_UNRESOLVED);
            link.icmpErrors.unreachable(packet);
        }
        if (entry.remote != null) {
            entry.remote.release();
        }
    }

    private void probe(Entry entry) {
        IpAddress own = link.config.sourceFor(entry.address);
        if (own != null) {
            // The first probe is unicast to the last known address, which spares all other hosts.
            link.transmit.sendControl(
                    new ArpNdMessage(true, own, link.localAddress, entry.address, true),
                    entry.probes == 0 ? entry.remote : null);
        }
        entry.probes++;
        entry.probeAt = link.now + PROBE_NANOS;
    }

    void onMessage(ArpNdMessage message, HardwareAddress from) {
        HardwareAddress.Flagged hardware = message.hardware();
        if (hardware != null && !hardware.address().gid().equals(from.gid())) {
            // Or one host could turn this one's traffic on any other.
            link.count(LinkCounter.DROPPED_MALFORMED);
            return;
        }
        boolean asksUs = message.isRequest() && link.config.isOwn(message.target());
        if (link.config.isOwn(message.sender())) {
            link.count(LinkCounter.ADDRESS_CONFLICTS);
            Log.warn("the host " + from.gid() + " also has the address " + message.sender()
                    + "; give one of the two another");
        } else if (hardware != null && !message.sender().isUnspecified()) {
            learn(message, hardware, asksUs);
        }
        if (asksUs) {
            answer(message, hardware != null ? hardware.address() : from);
        }
    }

    private void learn(ArpNdMessage message, HardwareAddress.Flagged hardware, boolean isNeeded) {
        Entry known = entries.get(message.sender());
        Entry entry = known == null && isNeeded ? add(message.sender()) : known;
        RemoteInterface before = entry == null ? null : entry.remote;
        if (entry == null || (before != null && !message.overrides() && !before.address.equals(hardware.address()))) {
            return;
        }
        RemoteInterface remote = RemoteInterface.retain(link, hardware.address());
        remote.supportsConnectedMode = hardware.connects();
        remote.isAnswering = true;
        entry.remote = remote;
        if (before != null) {
            before.release();
        }
        entry.probes = 0;
        entry.heardAt = link.now;
        entry.probeAt = link.now + TRUST_NANOS;
        link.pending.resume(entry.held);
    }

    private void answer(ArpNdMessage question, HardwareAddress to) {
        RemoteInterface remote = RemoteInterface.retain(link, to);
        IpAddress asker = question.sender();
        boolean toAll = asker.isIpv6() && asker.isUnspecified();
        ArpNdMessage reply = new ArpNdMessage(false, /* sender= */ question.target(), link.localAddress, asker, true);
        link.transmit.sendControl(reply, toAll ? null : remote);
        remote.release();
    }

    void onTick() {
        if (announced < ANNOUNCEMENTS && link.now - announceAt >= 0) {
            announced++;
            announceAt = link.now + PROBE_NANOS;
            link.config.addresses().stream()
                    .map(IpPrefix::address)
                    .forEach(own -> link.transmit.sendControl(
                            new ArpNdMessage(!own.isIpv6(), own, link.localAddress, own, true), null));
        }
        int budget = PROBES_PER_TICK;
        for (Entry entry : List.copyOf(entries.values())) {
            boolean isDue = link.now - entry.probeAt >= 0 && (entry.remote == null || entry.usedAt - entry.heardAt > 0);
            if (link.now - entry.usedAt > UNUSED_NANOS
                    || (isDue && entry.probes >= (entry.remote == null ? PROBES : PROBES_OF_THE_KNOWN))) {
                entries.remove(entry.address);
                forget(entry);
            } else if (isDue && budget-- > 0) {
                probe(entry);
            }
        }
    }

    private static final class Entry {
        final IpAddress address;
        final PendingPackets.Queue held = new PendingPackets.Queue();
        long usedAt;
        long heardAt;
        long probeAt;
        int probes;

        @Nullable
        RemoteInterface remote;

        Entry(IpAddress address, long now) {
            this.address = address;
            usedAt = now;
        }
    }
}
