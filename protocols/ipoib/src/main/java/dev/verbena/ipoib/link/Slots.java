package dev.verbena.ipoib.link;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.ipoib.wire.Packet;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;

/** The buffers that frames leave from. One is free again when all who hold it have let go. The warmest is taken first. */
final class Slots {
    final Region region;
    final MemorySegment memory;
    private final int size;
    private final int[] holders;
    private final int[] free;
    private int freeCount;

    Slots(ProtectionDomain domain, int count, int mtu) throws RdmaException {
        size = Math.ceilDiv(Packet.FRAME_HEADER + mtu, 64) * 64;
        region = domain.allocate((long) count * size);
        memory = region.segment();
        holders = new int[count];
        free = IntStream.range(0, count).toArray();
        freeCount = count;
    }

    int available() {
        return freeCount;
    }

    int take() {
        int slot = free[--freeCount];
        holders[slot] = 1;
        return slot;
    }

    long frameAt(int slot) {
        return (long) slot * size;
    }

    long packetAt(int slot) {
        return frameAt(slot) + Packet.FRAME_HEADER;
    }

    void label(int slot, char etherType) {
        memory.set(Packet.INT, frameAt(slot), etherType << 16);
    }

    void fill(int slot, byte[] packet) {
        MemorySegment.copy(packet, 0, memory, JAVA_BYTE, packetAt(slot), packet.length);
    }

    /** Returns the slot, to post as a request's id. */
    int hold(int slot) {
        holders[slot]++;
        return slot;
    }

    void release(int slot) {
        if (--holders[slot] == 0) {
            free[freeCount++] = slot;
        }
    }
}
