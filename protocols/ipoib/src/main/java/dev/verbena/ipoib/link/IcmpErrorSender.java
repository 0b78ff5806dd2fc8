package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.Icmp;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import java.lang.foreign.MemorySegment;

/** Sends the host an ICMP error for a packet that cannot be delivered, at most 100 times a tick. */
final class IcmpErrorSender {
    private static final int PER_TICK = 100;

    private final LinkEngine link;
    private int left = PER_TICK;

    IcmpErrorSender(LinkEngine link) {
        this.link = link;
    }

    void onTick() {
        left = PER_TICK;
    }

    /** Only IPv6 allows this for a group's packet. */
    void tooBig(IpPacket packet, int mtu, boolean toGroup) {
        if ((packet.isIpv6() || !toGroup) && mayAnswer(packet)) {
            sendToHost(Icmp.tooBig(
                    packet, toGroup ? packet.source(new IpAddress()) : packet.destination(new IpAddress()), mtu));
        }
    }

    void unreachable(byte[] bytes) {
        IpPacket packet = new IpPacket();
        if (packet.wrap(MemorySegment.ofArray(bytes), 0, bytes.length) && mayAnswer(packet)) {
            sendToHost(Icmp.unreachable(packet, packet.destination(new IpAddress())));
        }
    }

    private boolean mayAnswer(IpPacket packet) {
        return left > 0 && Icmp.mayAnswer(packet);
    }

    /** The error's source address is the packet's destination, because a host drops IPv4 packets from its own address. */
    private void sendToHost(byte[] message) {
        left--;
        link.host.receive(MemorySegment.ofArray(message), 0, message.length);
    }
}
