package dev.verbena.internal.connection;

import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * The header of each Send on a flow-controlled connection, read and written as one big-endian word.
 *
 * <pre>
 * 0 kind   1 flags   2 credits returned   4 length of the whole message, in its first fragment
 * </pre>
 */
final class FragmentHeader {
    static final int BYTES = 8;
    static final int FIRST = 1;
    static final int FURTHER = 2;
    static final int CREDITS_ONLY = 3;

    /** The last fragment of an orderly end. Its credits are for all that has arrived, whether the program took it or not. */
    static final int CLOSE = 4;

    /**
     * The receives that are posted beyond those that the peer may fill with data. Credits travel alone only when half of
     * them are owed, so at most two such fragments are ever under way. The third is for the close fragment.
     */
    static final int SPARE_RECEIVES = 3;

    /** In a first fragment: its sender gave up half-way through the message before, which the receiver drops. */
    static final long DROPS_PREVIOUS = 1L << 48;

    static final ValueLayout.OfLong WORD = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);

    private FragmentHeader() {}

    static long header(int kind, int credits, long messageLength) {
        return (long) kind << 56 | (long) credits << 32 | messageLength;
    }

    static int kind(long header) {
        return (int) (header >>> 56);
    }

    static int credits(long header) {
        return (int) (header >>> 32) & 0xFFFF;
    }

    static long messageLength(long header) {
        return header & 0xFFFF_FFFFL;
    }
}
