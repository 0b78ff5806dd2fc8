package dev.verbena.roce;

import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;

/** The receiving half of a reliable connection: carries out requests in the order of their PSNs, each once. */
final class Responder {
    private static final int NO_NAK = -1;

    /** Half of the PSNs count as duplicates. An acknowledgement for older ones would pass for a new one in the end. */
    private static final long OLDEST_ACK = 1 << 22;

    final Path path;
    final int readDepth;
    int notReadyCode;

    private final ReliableQueuePair queuePair;
    private final Placement placement;
    private final Responses responses;

    private long expected;

    /** The newest PSN that was not a Read's or an atomic's. Linux would take an ACK of one of those for its response. */
    private long acknowledgeable;

    private int messages;
    private boolean ackDue;
    private int nakDue = NO_NAK;

    /** After a NAK, all is dropped until the expected PSN comes. */
    private boolean refusing;

    /** The newest PSN that was dropped for coming too early, since the last answer. */
    private long newestDropped = Long.MIN_VALUE;

    Responder(ReliableQueuePair queuePair, Path path, int psn, int readDepth, int notReadyCode) {
        this.queuePair = queuePair;
        this.path = path;
        this.readDepth = readDepth;
        this.notReadyCode = notReadyCode;
        placement = new Placement(queuePair, path.mtu());
        responses = new Responses(queuePair, path);
        expected = psn;
        acknowledgeable = psn - 1L;
    }

    long expectedPsn() {
        return expected;
    }

    void onRequest(Packet packet) {
        long psn = packet.psnNear(expected);
        try {
            if (psn == expected) {
                onExpected(packet);
            } else if (psn < expected) {
                onDuplicate(packet, psn);
            } else {
                queuePair.count(Counter.DROPPED_OUT_OF_ORDER, 1);
                newestDropped = Math.max(newestDropped, psn);
                refuse(refusing ? nakDue : Syndrome.OUT_OF_SEQUENCE);
            }
        } catch (Violation violation) {
            // The answers to earlier requests go first, as far as one turn takes them.
            send();
            if (!queuePair.hasEnded()) {
                fail(violation, psn);
            }
        } catch (IllegalStateException | InternalError memoryGone) {
            emitFatalNak(Syndrome.OPERATION_ERROR, psn);
            throw memoryGone;
        }
    }

    private void refuse(int syndrome) {
        refusing = true;
        nakDue = syndrome;
    }

    private void onExpected(Packet packet) throws Violation {
        Operation operation = packet.operation();
        if (operation == Operation.UNSUPPORTED) {
            throw Violation.invalid(
                    "the peer sent a request that this device lacks, such as a Flush or an Atomic Write");
        }
        placement.checkOrder(operation);
        if (operation.kind == Operation.Kind.READ || operation.kind == Operation.Kind.ATOMIC) {
            if (readDepth == 0) {
                throw Violation.invalid("the peer sent a " + operation + ", though this side serves none");
            }
            expected += responses.add(packet, expected, messages + 1);
            // The response acknowledges all before it.
            ackDue = false;
        } else if (placement.place(packet)) {
            acknowledgeable = expected++;
            ackDue |= packet.asksForAck();
        } else {
            queuePair.count(Counter.DROPPED_NO_RECEIVE, 1);
            refuse(Syndrome.NOT_READY | notReadyCode);
            return;
        }
        messages += operation.ends ? 1 : 0;
        // If the NAK has not left yet, the requester does not know that the packets which overtook this were dropped.
        refusing = nakDue != NO_NAK && expected <= newestDropped;
        nakDue = refusing ? Syndrome.OUT_OF_SEQUENCE : NO_NAK;
    }

    private void onDuplicate(Packet packet, long psn) {
        queuePair.count(Counter.DROPPED_DUPLICATES, 1);
        if (packet.operation().hasPayload()) {
            ackDue = true;
        } else if (readDepth > 0) {
            responses.repeat(packet, psn, expected, messages);
        }
    }

    /** Sends the responses to Reads and atomics. Returns whether more could follow at once. */
    boolean send() {
        try {
            return responses.send();
        } catch (Violation violation) {
            fail(violation, responses.nextPsn());
            return false;
        } catch (IllegalStateException | InternalError memoryGone) {
            emitFatalNak(Syndrome.OPERATION_ERROR, responses.isEmpty() ? expected : responses.nextPsn());
            throw memoryGone;
        }
    }

    /** Returns whether an ACK is all that is due, so that it can wait a moment for a packet to travel with. */
    boolean owesPlainAck() {
        return ackDue && nakDue == NO_NAK && responses.isEmpty();
    }

    /** Sends the ACK or NAK that is due. It waits for earlier responses, which the requester would else take for lost. */
    void acknowledge() {
        if (!responses.isEmpty()) {
            return;
        }
        if (nakDue != NO_NAK) {
            responses.emitAcknowledgement(nakDue, expected, messages);
        } else if (ackDue) {
            responses.emitAcknowledgement(Syndrome.ACK, Math.max(acknowledgeable, expected - OLDEST_ACK), messages);
        }
        ackDue = false;
        nakDue = NO_NAK;
        newestDropped = Long.MIN_VALUE;
    }

    private void fail(Violation violation, long psn) {
        emitFatalNak(violation.syndrome, psn);
        queuePair.fail(
                violation.failure,
                violation.failure.reason() == Reason.MESSAGE_TOO_LONG ? queuePair.currentReceive() : null,
                Status.LOCAL_LENGTH_ERROR);
    }

    private void emitFatalNak(int syndrome, long psn) {
        queuePair.count(Counter.ERRORS_SENT, 1);
        responses.emitAcknowledgement(syndrome, psn, messages);
        // Nothing may follow, least of all a NAK that invites another try.
        ackDue = false;
        nakDue = NO_NAK;
    }

    void stop() {
        responses.stop();
    }
}
