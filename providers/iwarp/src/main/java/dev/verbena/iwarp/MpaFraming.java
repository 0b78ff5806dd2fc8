package dev.verbena.iwarp;

import dev.verbena.soft.capture.Framing;
import java.nio.ByteBuffer;

/** Tells a capture where the frames of one direction end: first an MPA Request or Reply, and then FPDUs. */
final class MpaFraming implements Framing {
    /** The ULPDU length and the two control bytes. */
    private static final int FIRST_WORD = 4;

    private final boolean fromInitiator;
    private boolean started;

    MpaFraming(boolean fromInitiator) {
        this.fromInitiator = fromInitiator;
    }

    @Override
    public int lengthOf(byte[] frame, int count) {
        if (started) {
            return fpduLength(frame, count);
        }
        try {
            int length = MpaFrame.lengthOf(!fromInitiator, frame, count);
            started = length == count;
            return length;
        } catch (MpaFrame.MalformedException e) {
            return NONSENSE;
        }
    }

    private static int fpduLength(byte[] frame, int count) {
        if (count < FIRST_WORD) {
            return FIRST_WORD;
        }
        int word = ByteBuffer.wrap(frame).getInt();
        int ulpduLength = word >>> 16;
        boolean plausible = Fpdu.LENGTH_BYTES + ulpduLength >= Fpdu.TAGGED_HEADER
                && (word & Fpdu.DDP_VERSION_MASK) == Fpdu.DDP_VERSION;
        return plausible ? Fpdu.sizeOf(ulpduLength) : NONSENSE;
    }
}
