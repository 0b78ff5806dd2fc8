package dev.verbena.soft.capture;

/** Finds the frames in one direction of one stream, so that a capture can give each a packet of its own. */
public interface Framing {
    /** The answer for bytes that are no frame. The rest of that direction is then captured as it comes. */
    int NONSENSE = -1;

    /**
     * Returns how long the next frame is at least, as far as its first {@code count} bytes tell. It is asked with no
     * bytes, which must be too few, and again as they arrive. The answer {@code count} ends the frame.
     */
    int lengthOf(byte[] frame, int count);

    /** Makes the framing of each new direction. */
    interface Factory {
        /** Returns one for the bytes that the connecting side sends, or else for those that it receives. */
        Framing create(boolean fromInitiator);
    }
}
