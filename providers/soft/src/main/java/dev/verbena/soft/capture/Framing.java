package dev.verbena.soft.capture;

/** Finds the frames in one direction of one stream, so that a capture can give each a packet of its own. */
public interface Framing {
    /** The answer for bytes that are no frame. The rest of that direction is then captured as it comes. */
    int NONSENSE = -1;

    /**
     * Returns how long the next frame is, as far as its first {@code count} bytes tell: at least 1, and at most
     * 128 KiB. It is asked first with no bytes, and again each time that there are as many as it answered. The answer
     * {@code count} ends the frame.
     */
    int lengthOf(byte[] frame, int count);

    /** Makes the framing of each new direction. */
    interface Factory {
        /** Returns one for the bytes that the connecting side sends, or else for those that it receives. */
        Framing create(boolean fromInitiator);
    }
}
