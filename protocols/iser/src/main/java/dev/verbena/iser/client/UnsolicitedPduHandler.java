package dev.verbena.iser.client;

import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.TextParameters;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Set;

/**
 * Handles the PDUs of one connection that belong to no command: NOP-Ins, Asynchronous Messages, and the negotiations that those
 * request. Guarded like its {@link InitiatorConnection}.
 */
final class UnsolicitedPduHandler {
    private static final int EVENT_AT = 36;
    private static final int TIME_TO_WAIT_AT = 40;
    private static final int TIME_LIMIT_AT = 42;

    // RFC 7143, 11.9.1.
    private static final int SCSI_EVENT = 0;
    private static final int LOGOUT_REQUEST = 1;
    private static final int CONNECTION_DROP = 2;
    private static final int SESSION_DROP = 3;
    private static final int NEGOTIATION_REQUEST = 4;

    /** Commands have positive tags, and {@link InitiatorConnection#OWN_TAG} may be in use. */
    private static final int NEGOTIATION_TAG = -2;

    private final InitiatorConnection connection;
    private final ByteArrayOutputStream text = new ByteArrayOutputStream();

    /** How many Text Requests the negotiation has sent, or 0 if there is none. */
    private int rounds;

    UnsolicitedPduHandler(InitiatorConnection connection) {
        this.connection = connection;
    }

    static boolean isScsiEvent(Pdu pdu) {
        return pdu.opcode() == Pdu.ASYNCHRONOUS && pdu.byteAt(EVENT_AT) == SCSI_EVENT;
    }

    void take(Pdu pdu) throws IOException {
        switch (pdu.opcode()) {
            case Pdu.NOP_IN -> answerNopIn(pdu);
            case Pdu.ASYNCHRONOUS -> onAsyncMessage(pdu);
            case Pdu.TEXT_RESPONSE -> negotiate(pdu);
            default -> throw new ProtocolException("the target sends a PDU of type " + pdu.opcode());
        }
    }

    /** After a rejected Data-Out the response says what to do, and the target repeats a ping or a request that it still wants answered. */
    void take(RejectPdu reject) throws ProtocolException {
        if (reject.opcode() == Pdu.TEXT) {
            rounds = 0;
        } else if (!Set.of(Pdu.DATA_OUT, Pdu.NOP_OUT).contains(reject.opcode()) || !reject.allowsResend()) {
            throw reject.toException();
        }
    }

    private void answerNopIn(Pdu ping) {
        int tag = ping.get(Pdu.Field.TRANSFER_TAG);
        if (tag != Pdu.NO_TAG) {
            connection.transport.send(connection
                    .stamp(Pdu.of(Pdu.NOP_OUT | Pdu.IMMEDIATE, Pdu.FINAL, Pdu.NO_TAG))
                    .setLun(ping.lun())
                    .set(Pdu.Field.TRANSFER_TAG, tag));
        }
    }

    private void onAsyncMessage(Pdu message) throws IOException {
        switch (message.byteAt(EVENT_AT)) {
            case LOGOUT_REQUEST -> {
                connection.mustLogOut = true;
                // The commands in flight get half of the time.
                connection.logOutWithin(Duration.ofSeconds(message.header.getChar(TIME_LIMIT_AT))
                        .dividedBy(2));
            }
            case CONNECTION_DROP, SESSION_DROP -> {
                connection.timeToWait = Duration.ofSeconds(message.header.getChar(TIME_TO_WAIT_AT));
                throw new EOFException("the target drops the connection, and asks for "
                        + connection.timeToWait.toSeconds() + " s before the next");
            }
            case NEGOTIATION_REQUEST -> {
                if (rounds == 0) {
                    text.reset();
                    sendText(new TextParameters(), Pdu.NO_TAG, 0);
                }
            }
            default -> {
                // A vendor's event, or one that was not negotiated, asks for nothing.
            }
        }
    }

    private void negotiate(Pdu response) throws ProtocolException {
        if (rounds == 0) {
            throw new ProtocolException("the target sends a text that was not asked for");
        }

        TextParameters answers = new TextParameters();
        if (!TextParameters.collect(response, text)) {
            TextParameters keys = TextParameters.parse(text.toByteArray());
            text.reset();
            answers = KeyResponder.answer(keys, new TextParameters());
            if (connection.queuePair == null) {
                connection.targetMaxRecvDataSegmentLength =
                        keys.length("MaxRecvDataSegmentLength", connection.targetMaxRecvDataSegmentLength);
                connection.maxImmediate = Math.min(connection.maxImmediate, connection.targetMaxRecvDataSegmentLength);
            }
        }
        if (response.has(Pdu.FINAL)) {
            rounds = 0;
        } else {
            sendText(answers, response.get(Pdu.Field.TRANSFER_TAG), response.lun());
        }
    }

    private void sendText(TextParameters keys, int transferTag, long lun) throws ProtocolException {
        byte[] bytes = keys.toBytes();
        if (++rounds > InitiatorLogin.MAX_ROUNDS || bytes.length > connection.targetMaxRecvDataSegmentLength) {
            throw new ProtocolException("the target's negotiation is too long");
        }
        connection.transport.send(connection
                .stamp(Pdu.of(Pdu.TEXT | Pdu.IMMEDIATE, Pdu.FINAL, NEGOTIATION_TAG))
                .setLun(lun)
                .set(Pdu.Field.TRANSFER_TAG, transferTag)
                .carrying(bytes));
    }
}
