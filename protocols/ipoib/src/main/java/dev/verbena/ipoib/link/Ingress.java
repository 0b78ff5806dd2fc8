package dev.verbena.ipoib.link;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ipoib.link.Tally.Count;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.Ip;
import dev.verbena.ipoib.wire.Packet;
import dev.verbena.ipoib.wire.Resolution;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The way from a frame to the host. */
final class Ingress {
    private final Link link;
    private final Packet packet = new Packet();

    Ingress(Link link) {
        this.link = link;
    }

    void take(MemorySegment memory, long frameAt, int frameLength, Ip gid, int queuePair) {
        long at = frameAt + Packet.FRAME_HEADER;
        int length = frameLength - Packet.FRAME_HEADER;
        char type = length > 0 ? memory.get(Packet.CHAR, frameAt) : '\0';
        if (type == Packet.ARP) {
            resolve(Resolution.fromArp(memory.asSlice(at, length).toArray(JAVA_BYTE)), gid, queuePair);
        } else if (!packet.wrap(memory, at, length) || packet.etherType() != type) {
            link.tally.increment(Count.DROPPED_MALFORMED);
        } else if (Resolution.isDiscovery(packet)) {
            resolve(Resolution.fromDiscovery(packet), gid, queuePair);
        } else if (link.host.receive(memory, at, packet.length())) {
            link.tally.increment(Count.PACKETS_RECEIVED);
            link.tally.add(Count.BYTES_RECEIVED, packet.length());
        } else {
            link.tally.increment(Count.DROPPED_BY_HOST);
        }
    }

    private void resolve(@Nullable Resolution message, Ip gid, int queuePair) {
        if (message == null) {
            link.tally.increment(Count.DROPPED_MALFORMED);
        } else {
            link.neighbours.onMessage(message, new HardwareAddress(queuePair, gid.copy()));
        }
    }
}
