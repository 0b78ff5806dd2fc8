package dev.verbena.iser.client;

import dev.verbena.iser.wire.Pdu;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/** A Reject PDU: its reason, and the opcode and the task tag of the PDU that it rejects (RFC 7143, 11.17). */
record RejectPdu(int reason, int opcode, int tag) {
    private static final int DATA_DIGEST_ERROR = 0x02;
    private static final int TOO_MANY_IMMEDIATE_COMMANDS = 0x06;
    private static final int OUT_OF_RESOURCES = 0x0A;
    private static final int WAITING_FOR_LOGOUT = 0x0C;

    static RejectPdu of(Pdu pdu) throws ProtocolException {
        if (pdu.dataLength() < Pdu.HEADER_BYTES) {
            throw new ProtocolException(
                    "the target rejects a PDU that it does not name, for the reason " + pdu.byteAt(2));
        }
        ByteBuffer header = pdu.data.asByteBuffer();
        return new RejectPdu(pdu.byteAt(2), header.get(0) & 0x3F, header.getInt(16));
    }

    boolean allowsResend() {
        return reason == DATA_DIGEST_ERROR || reason == TOO_MANY_IMMEDIATE_COMMANDS || reason == OUT_OF_RESOURCES;
    }

    boolean awaitsLogout() {
        return reason == WAITING_FOR_LOGOUT;
    }

    ProtocolException toException() {
        return new ProtocolException("the target rejects a PDU of type " + opcode + ", for the reason " + reason);
    }
}
