package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.IpPacket;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Copies of the packets that wait for an address or a connection, and of those that may now go on. */
final class PendingPackets {
    private static final int BYTES_FOR_ONE = 256 * 1024;
    private static final int BYTES_FOR_ALL = 4 << 20;

    /** What a small packet counts as. */
    private static final int LEAST_COST = 1024;

    /** Those that may go on. */
    final Queue ready = new Queue();

    private int bytes;

    private static int costOf(int length) {
        return Math.max(LEAST_COST, length);
    }

    /** Returns false if there is no room. */
    boolean hold(IpPacket packet, Queue queue) {
        int cost = costOf(packet.length());
        if (bytes + cost > BYTES_FOR_ALL || queue.bytes + cost > BYTES_FOR_ONE) {
            return false;
        }
        bytes += cost;
        queue.bytes += cost;
        return queue.packets.add(packet.toBytes());
    }

    void resume(Queue queue) {
        ready.packets.addAll(queue.packets);
        ready.bytes += queue.bytes;
        queue.packets.clear();
        queue.bytes = 0;
    }

    byte @Nullable [] takeFrom(Queue queue) {
        byte[] packet = queue.packets.poll();
        int cost = packet == null ? 0 : costOf(packet.length);
        bytes -= cost;
        queue.bytes -= cost;
        return packet;
    }

    /** The packets of one neighbour or remote interface. */
    static final class Queue {
        private final ArrayDeque<byte[]> packets = new ArrayDeque<>();
        private int bytes;

        boolean isEmpty() {
            return packets.isEmpty();
        }
    }
}
