package dev.verbena.iser;

import dev.verbena.iser.scsi.Sense;
import java.io.IOException;

/** A command ended in CHECK CONDITION, with this sense. A {@link Disk} may throw one to choose what the initiator sees. */
public final class ScsiException extends IOException {
    private static final long serialVersionUID = 1;

    private final int senseKey;
    private final int additionalSense;

    /**
     * Names a sense.
     *
     * @param additionalSense the code in the high byte, and its qualifier in the low one
     */
    public ScsiException(int senseKey, int additionalSense) {
        super(Sense.describe(senseKey, additionalSense));
        if ((senseKey & ~0xF) != 0 || (additionalSense & ~0xFFFF) != 0) {
            throw new IllegalArgumentException("a sense key has 4 bits, and the additional sense 16");
        }
        this.senseKey = senseKey;
        this.additionalSense = additionalSense;
    }

    /** Says that the storage behind a disk is full. */
    public static ScsiException noSpace() {
        return Sense.NO_SPACE.toException();
    }

    public int senseKey() {
        return senseKey;
    }

    public int additionalSense() {
        return additionalSense;
    }
}
