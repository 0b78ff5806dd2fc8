package dev.verbena.ipoib.link;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.ipoib.wire.IpPacket;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;

/**
 * Reference-counted send buffers, each known by its slot number. The most recently freed is reused first, as it is likeliest to be
 * cached.
 */
final class SendBufferPool {
    final Region region;
    final MemorySegment memory;
    private final int size;
    private final int[] refCounts;
    private final int[] free;
    private int freeCount;

    SendBufferPool(ProtectionDomain domain, int count, int mtu) throws RdmaException {
        size = Math.ceilDiv(IpPacket.FRAME_HEADER + mtu, 64) * 64;
        region = domain.allocate((long) count * size);
        memory = region.segment();
        refCounts = new int[count];
        free = IntStream.range(0, count).toArray();
        freeCount = count;
    }

    int available() {
        return freeCount;
    }

    int take() {
        int slot = free[--freeCount];
        refCounts[slot] = 1;
        return slot;
    }

    long frameAt(int slot) {
        return (long) slot * size;
    }

    long packetAt(int slot) {
        return frameAt(slot) + IpPacket.FRAME_HEADER;
    }

    void putHeader(int slot, char etherType) {
        memory.set(IpPacket.INT, frameAt(slot), etherType << 16);
    }

    void fill(int slot, byte[] packet) {
        MemorySegment.copy(packet, 0, memory, JAVA_BYTE, packetAt(slot), packet.length);
    }

    /** Returns the slot, to post as a request's id. */
    int retain(int slot) {
        refCounts[slot]++;
        return slot;
    }

    void release(int slot) {
        if (--refCounts[slot] == 0) {
            free[freeCount++] = slot;
        }
    }
}
