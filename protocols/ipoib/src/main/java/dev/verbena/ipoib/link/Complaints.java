package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.Icmp;
import dev.verbena.ipoib.wire.Ip;
import dev.verbena.ipoib.wire.Packet;
import java.lang.foreign.MemorySegment;

/** Tells the host by ICMP of a packet that cannot go, at most 100 times a tick. */
final class Complaints {
    private static final int PER_TICK = 100;

    private final Link link;
    private int left = PER_TICK;

    Complaints(Link link) {
        this.link = link;
    }

    void onTick() {
        left = PER_TICK;
    }

    /** Only IPv6 allows this for a group's packet. */
    void tooBig(Packet packet, int mtu, boolean toGroup) {
        if ((packet.isIpv6() || !toGroup) && mayAnswer(packet)) {
            tell(Icmp.tooBig(packet, toGroup ? packet.source(new Ip()) : packet.destination(new Ip()), mtu));
        }
    }

    void unreachable(byte[] bytes) {
        Packet packet = new Packet();
        if (packet.wrap(MemorySegment.ofArray(bytes), 0, bytes.length) && mayAnswer(packet)) {
            tell(Icmp.unreachable(packet, packet.destination(new Ip())));
        }
    }

    private boolean mayAnswer(Packet packet) {
        return left > 0 && Icmp.mayAnswer(packet);
    }

    /** It comes in the name of the destination, because a host drops IPv4 packets that bear its own. */
    private void tell(byte[] message) {
        left--;
        link.host.receive(MemorySegment.ofArray(message), 0, message.length);
    }
}
