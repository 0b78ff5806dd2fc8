package dev.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * The content of messages: pseudo-random bytes that both ends can compute. Under {@code --verify} each message starts
 * one byte further into them, so that all of its content changes although the sender writes nothing.
 */
final class Payload {
    /** A prime above every window, so that what a buffer held before is never right again. */
    private static final int STARTS = 65521;

    private static final ValueLayout.OfLong WORD = JAVA_LONG.withOrder(ByteOrder.LITTLE_ENDIAN);

    final Region region;

    private final long size;
    private final boolean changes;

    Payload(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        size = workload.size();
        changes = workload.verify();
        region = endpoint.allocate(length(workload));
        for (long word = 0; word < region.length() / Long.BYTES; word++) {
            region.segment().setAtIndex(WORD, word, scramble(word + 1));
        }
    }

    static long length(Workload workload) {
        return Math.ceilDiv(workload.size() + (workload.verify() ? STARTS : 0), Long.BYTES) * Long.BYTES;
    }

    /** Returns where a message starts in the noise. */
    long offset(long message) {
        return changes ? message % STARTS : 0;
    }

    boolean matches(long message, Region buffer, long at) {
        long start = offset(message);
        return MemorySegment.mismatch(region.segment(), start, start + size, buffer.segment(), at, at + size) < 0;
    }

    static IOException damaged(long message, RdmaEndpoint endpoint) {
        return new IOException("message " + message + " was damaged on the connection to " + endpoint
                + "; suspect the device or the path");
    }

    private static long scramble(long value) {
        long mixed = value * 0x9E3779B97F4A7C15L;
        mixed = (mixed ^ (mixed >>> 32)) * 0x9E3779B97F4A7C15L;
        return mixed ^ (mixed >>> 32);
    }
}
