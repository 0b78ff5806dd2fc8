package dev.verbena.ipoib;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;

/** A host's interface on one link: what it has to send, and what has come. */
final class Node implements IpStack {
    final ArrayDeque<byte[]> toSend = new ArrayDeque<>();
    final ArrayDeque<byte[]> received = new ArrayDeque<>();
    IpoibLink link;

    /** If set, it always has this to send, and only counts what comes. */
    byte[] flood;

    @Override
    public void onOpened(IpoibLink opened) {
        link = opened;
    }

    byte[] send(byte[] packet) {
        toSend.add(packet);
        link.wakeUp();
        return packet;
    }

    @Override
    public int nextToSend(MemorySegment memory, long offset, int capacity) {
        byte[] packet = toSend.isEmpty() ? flood : toSend.remove();
        if (packet == null) {
            return 0;
        }
        MemorySegment.copy(packet, 0, memory, JAVA_BYTE, offset, packet.length);
        return packet.length;
    }

    @Override
    public boolean receive(MemorySegment memory, long offset, int length) {
        return flood != null || received.add(memory.asSlice(offset, length).toArray(JAVA_BYTE));
    }

    long count(String name) {
        return link.counters().get(name);
    }
}
