package dev.verbena.iwarp;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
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
    MpaFrame read(ByteStream stream, IoVector in) throws IOException {
        for (int length; (length = MpaFrame.lengthOf(reply, bytes, count)) > count; ) {
            in.clear();
            in.stage(length - count);
            int read = stream.read(in);
            if (read < 0) {
                throw new EOFException();
            }
            if (read == 0) {
                return null;
            }
            in.copyTo(0, bytes, count, read);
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
