package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.Packet;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Copies of the packets that wait for an address or a connection, and of those that may now go on. */
final class Backlog {
    private static final int BYTES_FOR_ONE = 256 * 1024;
    private static final int BYTES_FOR_ALL = 4 << 20;

    /** What a small packet counts as. */
    private static final int LEAST_COST = 1024;

    private final ArrayDeque<byte[]> ready = new ArrayDeque<>();
    private int bytes;

    private static int costOf(int length) {
        return Math.max(LEAST_COST, length);
    }

    /** Returns false if there is no room. */
    boolean hold(Packet packet, ArrayDeque<byte[]> queue) {
        int cost = costOf(packet.length());
        if (bytes + cost > BYTES_FOR_ALL
                || queue.stream().mapToInt(held -> costOf(held.length)).sum() + cost > BYTES_FOR_ONE) {
            return false;
        }
        bytes += cost;
        return queue.add(packet.toBytes());
    }

    void resume(ArrayDeque<byte[]> queue) {
        ready.addAll(queue);
        queue.clear();
    }

    byte @Nullable [] next() {
        return takeFrom(ready);
    }

    byte @Nullable [] takeFrom(ArrayDeque<byte[]> queue) {
        byte[] packet = queue.poll();
        bytes -= packet == null ? 0 : costOf(packet.length);
        return packet;
    }
}
