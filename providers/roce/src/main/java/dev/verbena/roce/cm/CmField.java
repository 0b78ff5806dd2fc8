package dev.verbena.roce.cm;

import dev.verbena.roce.wire.BthToken;

/**
 * The fields of the CM's messages, each as a byte offset after the MAD header, the bits to skip there, and a width in bits.
 * "Local" means the sender of the message, and "remote" its receiver. ARI is a REJ's additional reject information.
 */
enum CmField {
    /** In SIDR_REQ and SIDR_REP, this is the request ID. */
    LOCAL_COMM_ID(0, 0, 32),
    REMOTE_COMM_ID(4, 0, 32),

    /** In REQ and SIDR_REQ. */
    SERVICE_ID(8, 0, 64),

    /** In MRA and REJ: {@link #MESSAGE_REQ}, {@link #MESSAGE_REP} or {@link #MESSAGE_OTHER}. */
    MESSAGE_MRAED_OR_REJECTED(8, 0, 2),

    REQ_LOCAL_CA_GUID(16, 0, 64),
    /** RC does not use the Q_Key of REQ and REP. Verbena offers a {@link BthToken} in the first, and assigns it in the second. */
    REQ_LOCAL_Q_KEY(28, 0, 32),
    REQ_LOCAL_QPN(32, 0, 24),
    REQ_RESPONDER_RESOURCES(35, 0, 8),
    REQ_INITIATOR_DEPTH(39, 0, 8),
    REQ_REMOTE_CM_RESPONSE_TIMEOUT(43, 0, 5),
    REQ_TRANSPORT_SERVICE_TYPE(43, 5, 2),
    REQ_STARTING_PSN(44, 0, 24),
    REQ_LOCAL_CM_RESPONSE_TIMEOUT(47, 0, 5),
    REQ_RETRY_COUNT(47, 5, 3),
    REQ_PARTITION_KEY(48, 0, 16),
    REQ_PATH_MTU(50, 0, 4),
    REQ_RNR_RETRY_COUNT(50, 5, 3),
    REQ_MAX_CM_RETRIES(51, 0, 4),
    REQ_SRQ(51, 4, 1),
    REQ_PRIMARY_PORT_LIDS(52, 0, 32),
    REQ_PRIMARY_LOCAL_PORT_GID(56, 0, 64),
    REQ_PRIMARY_REMOTE_PORT_GID(72, 0, 64),
    REQ_PRIMARY_HOP_LIMIT(93, 0, 8),
    REQ_PRIMARY_LOCAL_ACK_TIMEOUT(95, 0, 5),

    MRA_SERVICE_TIMEOUT(9, 0, 5),

    REJ_INFO_LENGTH(9, 0, 7),
    REJ_REASON(10, 0, 16),
    REJ_ARI_CA_GUID(12, 0, 64),
    REJ_ARI_MTU(12, 0, 4),

    REP_LOCAL_Q_KEY(8, 0, 32),
    REP_LOCAL_QPN(12, 0, 24),
    REP_STARTING_PSN(20, 0, 24),
    REP_RESPONDER_RESOURCES(24, 0, 8),
    REP_INITIATOR_DEPTH(25, 0, 8),
    REP_TARGET_ACK_DELAY(26, 0, 5),
    REP_FAILOVER_ACCEPTED(26, 5, 2),
    REP_RNR_RETRY_COUNT(27, 0, 3),
    REP_SRQ(27, 3, 1),
    REP_LOCAL_CA_GUID(28, 0, 64),

    /** The QPN of the DREQ's receiver. */
    DREQ_REMOTE_QPN(8, 0, 24),

    SIDR_REQ_PARTITION_KEY(4, 0, 16),
    SIDR_REP_STATUS(4, 0, 8),
    SIDR_REP_QPN(8, 0, 24),
    SIDR_REP_SERVICE_ID(12, 0, 64),
    SIDR_REP_Q_KEY(20, 0, 32);

    static final int MESSAGE_REQ = 0;
    static final int MESSAGE_REP = 1;
    static final int MESSAGE_OTHER = 2;

    final int offset;
    final int skippedBits;
    final int bits;

    CmField(int offset, int skippedBits, int bits) {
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
