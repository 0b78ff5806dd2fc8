package dev.verbena.roce;

/** The first byte of an acknowledgement. */
final class Syndrome {
    /** With the credit count that means "do not count". */
    static final int ACK = 0x1F;

    /** The low five bits are a {@linkplain TimeCodes#notReadyNanos delay}. */
    static final int NOT_READY = 0x20;

    static final int OUT_OF_SEQUENCE = 0x60;
    static final int INVALID_REQUEST = 0x61;
    static final int ACCESS_ERROR = 0x62;
    static final int OPERATION_ERROR = 0x63;
    static final int LOW_BITS = 0x1F;

    private Syndrome() {}

    static boolean isAck(int syndrome) {
        return syndrome <= ACK;
    }

    static boolean isNotReady(int syndrome) {
        return (syndrome & ~LOW_BITS) == NOT_READY;
    }
}
