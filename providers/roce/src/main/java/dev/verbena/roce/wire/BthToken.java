package dev.verbena.roce.wire;

import java.nio.ByteBuffer;
import java.util.random.RandomGenerator;

/**
 * A secret that a client on the listener's own machine puts in each packet, if the listener asks for that in its REP.
 *
 * <p>A UDP source proves nothing there: with {@code IP_PKTINFO} any user can send from another's address and port. But only
 * the socket's owner gets the REP. The listener never sends the token again, so whoever binds the port later does not learn
 * it either.
 *
 * <p>Its 29 bits are XORed into the BTH's P_Key and reserved bits, so a token of 0 leaves a standard packet. A wrong token is
 * dropped just as a wrong queue pair number is. That number is random too, so a forger must guess 53 bits at once.
 */
public final class BthToken {
    public static final int NONE = 0;

    private static final int BITS = 29;
    private static final int P_KEY_AT = 2;
    private static final int BEFORE_QPN_AT = 4;
    private static final int BEFORE_QPN_SHIFT = 16;
    private static final int BEFORE_QPN_MASK = 0x3F;
    private static final int BEFORE_PSN_AT = 8;
    private static final int BEFORE_PSN_SHIFT = 22;
    private static final int BEFORE_PSN_MASK = 0x7F;

    private BthToken() {}

    public static int generate(RandomGenerator random) {
        return random.nextInt(1, 1 << BITS);
    }

    /** Puts a token in the standard BTH that starts at an offset. */
    public static void write(ByteBuffer bytes, int start, int token) {
        bytes.putShort(start + P_KEY_AT, (short) (Packet.DEFAULT_P_KEY ^ token));
        bytes.put(start + BEFORE_QPN_AT, (byte) (token >> BEFORE_QPN_SHIFT & BEFORE_QPN_MASK));
        int ackRequest = bytes.get(start + BEFORE_PSN_AT);
        bytes.put(start + BEFORE_PSN_AT, (byte) (ackRequest | (token >> BEFORE_PSN_SHIFT & BEFORE_PSN_MASK)));
    }

    static int read(ByteBuffer bytes, int start) {
        return (bytes.getChar(start + P_KEY_AT) ^ Packet.DEFAULT_P_KEY)
                | (bytes.get(start + BEFORE_QPN_AT) & BEFORE_QPN_MASK) << BEFORE_QPN_SHIFT
                | (bytes.get(start + BEFORE_PSN_AT) & BEFORE_PSN_MASK) << BEFORE_PSN_SHIFT;
    }
}
