package dev.verbena.roce;

/** The fields of a {@link Mad}: the byte after its header where each starts, the bits to skip there, and its own bits. */
enum Field {
    /** The sender's communication ID or, in SIDR, the request's. */
    SENDER_ID(0, 0, 32),
    RECEIVER_ID(4, 0, 32),

    /** In REQ and SIDR REQ. */
    SERVICE_ID(8, 0, 64),

    /** In MRA and REJ: which message is meant. */
    SUBJECT(8, 0, 2),

    REQ_GUID(16, 0, 64),
    /** The Q_Key of REQ and REP is unused on a reliable connection. Verbena offers and gives a {@link Token} in it. */
    REQ_QUEUE_KEY(28, 0, 32),
    REQ_QUEUE_PAIR(32, 0, 24),
    REQ_INBOUND_READS(35, 0, 8),
    REQ_OUTBOUND_READS(39, 0, 8),
    REQ_RECEIVER_TIMEOUT(43, 0, 5),
    REQ_TRANSPORT(43, 5, 2),
    REQ_PSN(44, 0, 24),
    REQ_SENDER_TIMEOUT(47, 0, 5),
    REQ_RETRIES(47, 5, 3),
    REQ_PARTITION(48, 0, 16),
    REQ_MTU(50, 0, 4),
    REQ_NOT_READY_RETRIES(50, 5, 3),
    REQ_CM_RETRIES(51, 0, 4),
    REQ_SHARES_RECEIVES(51, 4, 1),
    REQ_LIDS(52, 0, 32),
    REQ_SENDER_GID(56, 0, 64),
    REQ_RECEIVER_GID(72, 0, 64),
    REQ_HOP_LIMIT(93, 0, 8),
    REQ_ACK_TIMEOUT(95, 0, 5),

    MRA_TIMEOUT(9, 0, 5),

    REJ_INFO_LENGTH(9, 0, 7),
    REJ_REASON(10, 0, 16),
    REJ_GUID(12, 0, 64),
    REJ_MTU(12, 0, 4),

    REP_QUEUE_KEY(8, 0, 32),
    REP_QUEUE_PAIR(12, 0, 24),
    REP_PSN(20, 0, 24),
    REP_INBOUND_READS(24, 0, 8),
    REP_OUTBOUND_READS(25, 0, 8),
    REP_ACK_DELAY(26, 0, 5),
    REP_FAILOVER(26, 5, 2),
    REP_NOT_READY_RETRIES(27, 0, 3),
    REP_SHARES_RECEIVES(27, 3, 1),
    REP_GUID(28, 0, 64),

    /** The receiver's. */
    DREQ_QUEUE_PAIR(8, 0, 24),

    SIDR_REQ_PARTITION(4, 0, 16),
    SIDR_REP_STATUS(4, 0, 8),
    SIDR_REP_QUEUE_PAIR(8, 0, 24),
    SIDR_REP_SERVICE_ID(12, 0, 64),
    SIDR_REP_QUEUE_KEY(20, 0, 32);

    static final int ABOUT_REQ = 0;
    static final int ABOUT_REP = 1;
    static final int ABOUT_OTHER = 2;

    final int offset;
    final int skippedBits;
    final int bits;

    Field(int offset, int skippedBits, int bits) {
        this.offset = offset;
        this.skippedBits = skippedBits;
        this.bits = bits;
    }

    /** Codes 1 to 5 are 256 to 4096 bytes. */
    static int mtuOf(int code) {
        return 128 << code;
    }

    static int codeOfMtu(int mtu) {
        return Integer.numberOfTrailingZeros(mtu / 128);
    }
}
