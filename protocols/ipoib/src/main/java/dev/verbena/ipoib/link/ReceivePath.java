package dev.verbena.ipoib.link;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ipoib.wire.ArpNdMessage;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Delivers received frames to the host, or to address resolution. */
final class ReceivePath {
    private final LinkEngine link;
    private final IpPacket packet = new IpPacket();

    ReceivePath(LinkEngine link) {
        this.link = link;
    }

    void take(MemorySegment memory, long frameAt, int frameLength, IpAddress gid, int queuePair) {
        long at = frameAt + IpPacket.FRAME_HEADER;
        int length = frameLength - IpPacket.FRAME_HEADER;
        char type = length > 0 ? memory.get(IpPacket.CHAR, frameAt) : '\0';
        if (type == IpPacket.ARP) {
            resolve(ArpNdMessage.fromArp(memory.asSlice(at, length).toArray(JAVA_BYTE)), gid, queuePair);
        } else if (!packet.wrap(memory, at, length) || packet.etherType() != type) {
            link.count(LinkCounter.DROPPED_MALFORMED);
        } else if (ArpNdMessage.isDiscovery(packet)) {
            resolve(ArpNdMessage.fromDiscovery(packet), gid, queuePair);
        } else if (link.host.receive(memory, at, packet.length())) {
            link.count(LinkCounter.PACKETS_RECEIVED);
            link.count(LinkCounter.BYTES_RECEIVED, packet.length());
        } else {
            link.count(LinkCounter.DROPPED_BY_HOST);
        }
    }

    private void resolve(@Nullable ArpNdMessage message, IpAddress gid, int queuePair) {
        if (message == null) {
            link.count(LinkCounter.DROPPED_MALFORMED);
        } else {
            link.neighbours.onMessage(message, new HardwareAddress(queuePair, gid.copy()));
        }
    }
}
