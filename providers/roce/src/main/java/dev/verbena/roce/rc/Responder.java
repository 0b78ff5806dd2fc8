package dev.verbena.roce.rc;

import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.LocalError;

/** The responder of an RC queue pair: executes requests in PSN order, each once, and answers with ACKs and NAKs. */
final class Responder {
    private static final int NO_NAK = -1;

    /** Half of the PSN space counts as duplicates. An ACK that lagged without limit would wrap around and pass for a new one. */
    private static final long MAX_ACK_LAG = 1 << 22;

    final ConnectionPath path;
    final int responderResources;
    /** The timer code for RNR NAKs. */
    int minRnrTimer;

    private final RcQueuePair queuePair;
    private final PayloadPlacer placer;
    private final ResponseQueue responses;

    /** The ePSN. */
    long expectedPsn;

    /** The PSN for the next ACK: the newest of a Send or Write. Linux would take an ACK of a Read or atomic for its response. */
    private long ackPsn;

    /** The message sequence number (MSN), which counts completed requests and is sent in each AETH. */
    private int msn;

    private boolean ackDue;
    private int nakDue = NO_NAK;

    /** After a NAK, requests are dropped without a further NAK until the expected PSN arrives. */
    private boolean discarding;

    /** The newest PSN that was dropped as out of sequence since the last ACK or NAK. */
    private long newestDroppedPsn = Long.MIN_VALUE;

    Responder(RcQueuePair queuePair, ConnectionPath path, int psn, int responderResources, int minRnrTimer) {
        this.queuePair = queuePair;
        this.path = path;
        this.responderResources = responderResources;
        this.minRnrTimer = minRnrTimer;
        placer = new PayloadPlacer(queuePair, path.mtu());
        responses = new ResponseQueue(queuePair, path);
        expectedPsn = psn;
        ackPsn = psn - 1L;
    }

    void onRequest(Packet packet) {
        long psn = packet.psnNear(expectedPsn);
        try {
            if (psn == expectedPsn) {
                onExpected(packet);
            } else if (psn < expectedPsn) {
                onDuplicate(packet, psn);
            } else {
                queuePair.count(Counter.DROPPED_OUT_OF_ORDER, 1);
                newestDroppedPsn = Math.max(newestDroppedPsn, psn);
                scheduleNak(discarding ? nakDue : AethSyndrome.NAK_PSN_SEQUENCE_ERROR);
            }
        } catch (ResponderException error) {
            // The responses to earlier requests go first, up to one burst.
            send();
            if (!queuePair.hasEnded()) {
                fail(error, psn);
            }
        } catch (LocalError ofReceive) {
            send();
            if (!queuePair.hasEnded()) {
                emitFatalNak(AethSyndrome.NAK_REMOTE_OPERATIONAL_ERROR, psn);
                throw ofReceive;
            }
        } catch (IllegalStateException | InternalError memoryGone) {
            emitFatalNak(AethSyndrome.NAK_REMOTE_OPERATIONAL_ERROR, psn);
            queuePair.noteRefusal(Status.REMOTE_OPERATION_ERROR);
            throw memoryGone;
        }
    }

    private void scheduleNak(int syndrome) {
        discarding = true;
        nakDue = syndrome;
    }

    private void onExpected(Packet packet) throws ResponderException {
        BthOpcode opcode = packet.opcode();
        if (opcode == BthOpcode.UNSUPPORTED) {
            throw ResponderException.invalidRequest(
                    "the peer sent a request that this device lacks, such as a Flush or an Atomic Write");
        }
        placer.checkOpcodeSequence(opcode);
        if (!queuePair.accessFlags.permit(opcode)) {
            throw new ResponderException(
                    AethSyndrome.NAK_INVALID_REQUEST,
                    Reason.ACCESS_VIOLATION,
                    "the peer sent a " + opcode + ", which this queue pair's REMOTE_ACCESS does not allow");
        }
        if (opcode.kind == BthOpcode.Kind.READ || opcode.kind == BthOpcode.Kind.ATOMIC) {
            if (responderResources == 0) {
                throw ResponderException.invalidRequest("the peer sent a " + opcode + ", though this side serves none");
            }
            expectedPsn += responses.add(packet, expectedPsn, msn + 1);
            // The response acknowledges all earlier PSNs.
            ackDue = false;
        } else if (placer.place(packet)) {
            ackPsn = expectedPsn++;
            ackDue |= packet.ackReq();
        } else {
            queuePair.count(Counter.DROPPED_NO_RECEIVE, 1);
            scheduleNak(AethSyndrome.RNR_NAK | minRnrTimer);
            return;
        }
        msn += opcode.isLast ? 1 : 0;
        // If the NAK has not left yet, the requester does not know that the packets which overtook this were dropped.
        discarding = nakDue != NO_NAK && expectedPsn <= newestDroppedPsn;
        nakDue = discarding ? AethSyndrome.NAK_PSN_SEQUENCE_ERROR : NO_NAK;
    }

    private void onDuplicate(Packet packet, long psn) {
        queuePair.count(Counter.DROPPED_DUPLICATES, 1);
        if (packet.opcode().hasPayload()) {
            ackDue = true;
        } else if (responderResources > 0) {
            responses.onDuplicate(packet, psn, expectedPsn, msn);
        }
    }

    /** Sends at most one burst of responses to Reads and atomics. Returns whether more are ready. */
    boolean send() {
        try {
            return responses.send();
        } catch (ResponderException error) {
            fail(error, responses.nextPsn());
            return false;
        } catch (IllegalStateException | InternalError memoryGone) {
            emitFatalNak(
                    AethSyndrome.NAK_REMOTE_OPERATIONAL_ERROR, responses.isEmpty() ? expectedPsn : responses.nextPsn());
            queuePair.noteRefusal(Status.REMOTE_OPERATION_ERROR);
            throw memoryGone;
        }
    }

    /** Returns whether only an ACK is due, so that it can be delayed and sent in one batch with a request. */
    boolean owesPlainAck() {
        return ackDue && nakDue == NO_NAK && responses.isEmpty();
    }

    /** Sends the ACK or NAK that is due, but not before earlier responses, which the requester would otherwise take for lost. */
    void acknowledge() {
        if (!responses.isEmpty()) {
            return;
        }
        if (nakDue != NO_NAK) {
            responses.emitAcknowledgement(nakDue, expectedPsn, msn);
        } else if (ackDue) {
            responses.emitAcknowledgement(AethSyndrome.ACK, Math.max(ackPsn, expectedPsn - MAX_ACK_LAG), msn);
        }
        ackDue = false;
        nakDue = NO_NAK;
        newestDroppedPsn = Long.MIN_VALUE;
    }

    private void fail(ResponderException error, long psn) {
        emitFatalNak(error.syndrome, psn);
        if (error.failure.reason() == Reason.MESSAGE_TOO_LONG) {
            queuePair.fail(error.failure, queuePair.currentReceive(), Status.LOCAL_LENGTH_ERROR);
        } else {
            queuePair.noteRefusal(error.peerStatus());
            queuePair.fail(error.failure);
        }
    }

    private void emitFatalNak(int syndrome, long psn) {
        queuePair.count(Counter.ERRORS_SENT, 1);
        responses.emitAcknowledgement(syndrome, psn, msn);
        // No ACK or NAK may follow a fatal NAK, least of all one that causes a retry.
        ackDue = false;
        nakDue = NO_NAK;
    }

    void stop() {
        responses.stop();
    }
}
