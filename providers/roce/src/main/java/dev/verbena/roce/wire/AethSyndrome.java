package dev.verbena.roce.wire;

/** The syndrome, which is the first byte of the AETH: an ACK, an RNR (receiver not ready) NAK, or a NAK with its code. */
public final class AethSyndrome {
    /** An ACK whose credit count turns end-to-end flow control off. */
    public static final int ACK = 0x1F;

    /** The low five bits are the {@linkplain TimeCodes#rnrTimerNanos RNR timer}. */
    public static final int RNR_NAK = 0x20;

    public static final int NAK_PSN_SEQUENCE_ERROR = 0x60;
    public static final int NAK_INVALID_REQUEST = 0x61;
    public static final int NAK_REMOTE_ACCESS_ERROR = 0x62;
    public static final int NAK_REMOTE_OPERATIONAL_ERROR = 0x63;
    public static final int VALUE_MASK = 0x1F;

    private AethSyndrome() {}

    public static boolean isAck(int syndrome) {
        return syndrome <= ACK;
    }

    public static boolean isRnrNak(int syndrome) {
        return (syndrome & ~VALUE_MASK) == RNR_NAK;
    }
}
