package dev.verbena.iwarp;

import java.io.EOFException;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Collects one start-up frame, and reads no byte beyond it: FPDUs may follow at once. */
final class MpaReader {
    private final boolean reply;
    private final byte[] bytes = new byte[MpaFrame.HEADER + MpaFrame.MAX_PRIVATE_DATA];
    private int count;

    MpaReader(boolean reply) {
        this.reply = reply;
    }

    /**
     * Returns the frame, or null if more is to come.
     *
     * @throws EOFException if the peer closes first
     */
    @Nullable
    MpaFrame read(BufferedSocket wire) throws IOException {
        for (int length; (length = MpaFrame.lengthOf(reply, bytes, count)) > count; ) {
            int read = wire.read(bytes, count, length - count);
            if (read == 0) {
                return null;
            }
            count += read;
        }
        return MpaFrame.decode(reply, bytes, count);
    }

    /** Returns whether the bytes so far begin no frame. */
    boolean isForeign() {
        return !MpaFrame.hasKey(reply, bytes, count);
    }

    byte[] bytesSoFar() {
        return Arrays.copyOf(bytes, count);
    }
}
