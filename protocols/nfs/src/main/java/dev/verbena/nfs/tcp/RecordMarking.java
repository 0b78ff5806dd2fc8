package dev.verbena.nfs.tcp;

import dev.verbena.common.Intake;
import dev.verbena.nfs.rpc.Rpc;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;

/** Finds the RPC records in a stream (RFC 5531, 11). Each step may have to be repeated once more bytes are there. */
final class RecordMarking {
    private static final int LAST_FRAGMENT = 0x8000_0000;

    /** Empty fragments cost no room, so they need a limit of their own. */
    private static final int MAX_FRAGMENTS = 4096;

    private final Intake intake;
    private final ByteBuffer mark = ByteBuffer.allocate(Integer.BYTES);

    /** How many fragments of this record have been given their room. */
    private int fragments;

    private boolean inFragment;

    RecordMarking(ReadableByteChannel channel) {
        intake = new Intake(channel, ByteBuffer.allocate(Rpc.SMALL_MESSAGE));
    }

    static ByteBuffer markFor(long length) {
        return ByteBuffer.allocate(Integer.BYTES).putInt(0, LAST_FRAGMENT | (int) length);
    }

    boolean hasEnded() {
        return intake.hasEnded();
    }

    /** Returns whether a record has begun. */
    boolean begin() throws IOException {
        return fragments > 0 || intake.fill(mark);
    }

    /** Returns how much room the record that has just begun needs. */
    int room() {
        return mark.getInt(0) < 0 ? Math.min(mark.getInt(0) & ~LAST_FRAGMENT, Rpc.MAX_MESSAGE) : Rpc.MAX_MESSAGE;
    }

    /** Returns whether the record is whole, and so ends at the buffer's position. */
    boolean finish(ByteBuffer into) throws IOException {
        while (inFragment || intake.fill(mark)) {
            if (!inFragment) {
                long end = (long) into.position() + (mark.getInt(0) & ~LAST_FRAGMENT);
                if (end > into.capacity() || ++fragments > MAX_FRAGMENTS) {
                    throw new ProtocolException(
                            "a record has over " + into.capacity() + " bytes or " + MAX_FRAGMENTS + " fragments");
                }
                into.limit((int) end);
                inFragment = true;
            }
            if (!intake.fill(into)) {
                return false;
            }
            inFragment = false;
            if (mark.clear().getInt(0) < 0) {
                fragments = 0;
                return true;
            }
        }
        return false;
    }
}
