package dev.verbena.roce.rc;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.roce.wire.TimeCodes;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;

/**
 * The requester of an RC queue pair: handles ACKs, NAKs and responses, and completes work requests. It retransmits by
 * go-back-N after a PSN sequence error, an RNR NAK or a timeout.
 */
final class Requester {
    private static final long NONE = Long.MIN_VALUE;
    private static final long LONGEST_BACK_OFF_NANOS = 50_000_000;
    private static final int MAX_DOUBLINGS = 12;

    // A peer that has been silent this long is paused or gone, and is tried less often.
    private static final long LONG_SILENCE_NANOS = 2_000_000_000;
    private static final long LONG_SILENCE_TIMEOUT_NANOS = 1_000_000_000;

    final RetryConfig retryConfig;
    final int initiatorDepth;

    private final RcQueuePair queuePair;
    private final SoftWorker worker;
    private final ConnectionPath path;
    private final CongestionWindow window;
    private final RttEstimator rtt;
    private final RequestPacketizer packetizer;
    private final Cursor scatterCursor = new Cursor();
    private final MemorySegment atomicResult = MemorySegment.ofArray(new long[1]);
    private final Timer timer;

    /** The first PSN of the oldest work request that has not completed. */
    private long oldestRequestPsn;

    /** The oldest PSN that is not acknowledged. */
    long unackedPsn;

    /** The first PSN that was never sent. */
    long unsentPsn;

    /**
     * Where the last retransmission began. Until this PSN is acknowledged, further sequence errors are about the earlier
     * attempt.
     */
    private long retryPsn = NONE;

    /** When the retransmission timeout or RNR wait ends. The timer may be set earlier, which saves moving it at each ACK. */
    private long deadline;

    private long timeout;
    private long silenceNanos;
    private boolean inRnrWait;
    private int rnrNaks;

    Requester(RcQueuePair queuePair, ConnectionPath path, int psn, int initiatorDepth, RetryConfig retryConfig) {
        this.queuePair = queuePair;
        this.worker = queuePair.worker();
        this.path = path;
        this.initiatorDepth = initiatorDepth;
        this.retryConfig = retryConfig;
        window = new CongestionWindow(queuePair.device.port.receiveRoom());
        rtt = new RttEstimator(retryConfig);
        packetizer = new RequestPacketizer(queuePair, path, window, initiatorDepth);
        timer = worker.newTimer(this::onTimer);
        oldestRequestPsn = psn;
        unackedPsn = psn;
        unsentPsn = psn;
        packetizer.restart(psn, psn);
    }

    /** Builds at most one burst of requests. Returns whether more are ready. */
    boolean send() {
        if (inRnrWait) {
            return false;
        }
        long from = packetizer.nextPsn;
        boolean hasMore = packetizer.send(unackedPsn);
        if (queuePair.hasEnded()) {
            return false;
        }
        long to = packetizer.nextPsn;
        if (from < unsentPsn) {
            queuePair.count(Counter.WIRE_RETRIES, Math.min(to, unsentPsn) - from);
        }
        if (to > unsentPsn) {
            long now = worker.now();
            rtt.onSent(unsentPsn, now);
            if (unackedPsn == unsentPsn) {
                restartTimer(now);
            }
            unsentPsn = to;
        }
        return hasMore;
    }

    void onResponse(Packet packet) {
        long psn = packet.psnNear(unackedPsn);
        if (psn < unackedPsn || psn >= unsentPsn) {
            queuePair.count(psn < unackedPsn ? Counter.DROPPED_DUPLICATES : Counter.DROPPED_OUT_OF_ORDER, 1);
            return;
        }
        long before = unackedPsn;
        if (packet.opcode() != BthOpcode.ACKNOWLEDGE) {
            onReadOrAtomicResponse(packet, psn, before);
        } else if (AethSyndrome.isAck(packet.syndrome())) {
            boolean whole = acknowledge(psn + 1);
            onProgress(before);
            if (!whole) {
                onSequenceError();
            }
        } else {
            acknowledge(psn);
            onProgress(before);
            onNak(packet.syndrome(), psn);
        }
    }

    /** Treats the expected PSN in the peer's DREQ as an ACK of all before it. */
    void onFinalAck(int wirePsn) {
        long upTo = unackedPsn + ((wirePsn - unackedPsn) & Packet.MASK_24);
        if (upTo <= unsentPsn) {
            acknowledge(upTo);
        }
    }

    /** Completes the Sends and Writes before a PSN. Returns false if it meets a Read or atomic, whose response is then missing. */
    private boolean acknowledge(long upTo) {
        while (unackedPsn < upTo) {
            WorkRequest request = oldestRequest();
            if (request.opcode().isReadOrAtomic()) {
                return false;
            }
            advanceTo(Math.min(upTo, oldestRequestPsn + psnCount(request)), request);
        }
        return true;
    }

    private void advanceTo(long psn, WorkRequest request) {
        unackedPsn = psn;
        if (psn == oldestRequestPsn + psnCount(request)) {
            oldestRequestPsn = psn;
            queuePair.completeSend(Status.SUCCESS);
        }
    }

    private void onReadOrAtomicResponse(Packet packet, long psn, long before) {
        if (!acknowledge(psn)) {
            queuePair.count(Counter.DROPPED_OUT_OF_ORDER, 1);
            onProgress(before);
            onSequenceError();
            return;
        }
        WorkRequest request = oldestRequest();
        long index = psn - oldestRequestPsn;
        long offset = index * path.mtu();
        if (!matchesRequest(packet, request, offset)) {
            String message = "the peer answered " + describe(request) + " with a " + packet.opcode() + " of "
                    + packet.payloadLength();
            queuePair.fail(new Failure(Reason.PROTOCOL_ERROR, message), request, Status.REMOTE_OPERATION_ERROR);
            return;
        }
        scatterCursor.seek(request, offset);
        if (request.opcode() == Opcode.READ) {
            scatterCursor.put(packet.memory(), packet.payloadOffset(), packet.payloadLength());
        } else {
            atomicResult.set(JAVA_LONG, 0, packet.originalData());
            scatterCursor.put(atomicResult, 0, Long.BYTES);
        }
        packetizer.onResponse(psn, index, index + 1 == psnCount(request));
        advanceTo(psn + 1, request);
        onProgress(before);
    }

    /** First and Last are not checked, since responders differ in how they mark the responses to a resumed Read. */
    private boolean matchesRequest(Packet packet, WorkRequest request, long offset) {
        if (packet.opcode() != BthOpcode.READ_RESPONSE_MIDDLE && !AethSyndrome.isAck(packet.syndrome())) {
            return false;
        }
        if (request.opcode() == Opcode.READ) {
            return packet.opcode().kind == BthOpcode.Kind.READ_RESPONSE
                    && packet.payloadLength() == Math.min(path.mtu(), request.length() - offset);
        }
        return request.opcode().isReadOrAtomic() && packet.opcode() == BthOpcode.ATOMIC_RESPONSE;
    }

    private void onProgress(long before) {
        if (unackedPsn == before) {
            return;
        }
        long now = worker.now();
        if (packetizer.nextPsn < unackedPsn) {
            packetizer.restart(oldestRequestPsn, unackedPsn);
        }
        window.onAcknowledged(unackedPsn - before);
        rtt.onAcknowledged(unackedPsn, now);
        silenceNanos = 0;
        rnrNaks = 0;
        inRnrWait = false;
        if (unackedPsn < unsentPsn) {
            restartTimer(now);
        }
    }

    private void onNak(int syndrome, long psn) {
        if (syndrome == AethSyndrome.NAK_PSN_SEQUENCE_ERROR || (AethSyndrome.isRnrNak(syndrome) && psn > unackedPsn)) {
            onSequenceError();
        } else if (AethSyndrome.isRnrNak(syndrome)) {
            onRnrNak(TimeCodes.rnrTimerNanos(syndrome & AethSyndrome.VALUE_MASK));
        } else {
            onFatalNak(syndrome, requestWith(psn));
        }
    }

    private void onFatalNak(int syndrome, WorkRequest request) {
        queuePair.count(Counter.ERRORS_RECEIVED, 1);
        String what = describe(request);
        if (syndrome == AethSyndrome.NAK_REMOTE_ACCESS_ERROR) {
            String message = "the peer refused access for " + what + "; check its grant's key, range and rights";
            queuePair.fail(new Failure(Reason.ACCESS_VIOLATION, message), request, Status.REMOTE_ACCESS_ERROR);
        } else if (syndrome == AethSyndrome.NAK_INVALID_REQUEST) {
            // This code covers several causes, so the message names the likeliest.
            String invalid = "the peer found " + what + " invalid; ";
            Failure failure = switch (request.opcode()) {
                case SEND, SEND_WITH_IMMEDIATE, SEND_WITH_INVALIDATE ->
                    new Failure(Reason.MESSAGE_TOO_LONG, invalid + "post longer receives there, and use one path MTU");
                default ->
                    new Failure(
                            Reason.PROTOCOL_ERROR, invalid + "check that it has that operation, and the same path MTU");
            };
            queuePair.fail(failure, request, Status.REMOTE_INVALID_REQUEST);
        } else {
            String message = "the peer failed to carry out " + what + " (NAK 0x" + Integer.toHexString(syndrome) + ")";
            queuePair.fail(new Failure(Reason.PROTOCOL_ERROR, message), request, Status.REMOTE_OPERATION_ERROR);
        }
    }

    private static String describe(WorkRequest request) {
        return "a " + request.opcode() + " of " + request.length() + " bytes";
    }

    /** Handles a PSN sequence error NAK, or an implied one: a response that skips a Read's or an atomic's. */
    private void onSequenceError() {
        if (retryPsn != unackedPsn) {
            window.onLoss(packetizer.nextPsn - unackedPsn);
            rtt.onLoss();
            goBack();
            restartTimer(worker.now());
        }
    }

    private void onRnrNak(long delay) {
        if (inRnrWait) {
            return;
        }
        queuePair.count(Counter.WIRE_NOT_READY, 1);
        int allowed = retryConfig.rnrRetry();
        if (allowed != RetryConfig.INFINITE_RNR_RETRY && rnrNaks == allowed) {
            String message = "the peer had no receive posted, at " + (allowed + 1) + (allowed == 0 ? " try" : " tries")
                    + "; post receives there before sending, or allow more retries";
            queuePair.fail(new Failure(Reason.RECEIVER_NOT_READY, message), oldestRequest(), Status.RECEIVER_NOT_READY);
            return;
        }
        // The RNR timer is a minimum. Backing off keeps a peer that never posts a receive from costing a core.
        setDeadline(worker.now() + Math.max(delay, Math.min(delay << rnrNaks, LONGEST_BACK_OFF_NANOS)));
        rnrNaks = Math.min(rnrNaks + 1, MAX_DOUBLINGS);
        inRnrWait = true;
        silenceNanos = 0;
        window.onRnrNak();
        rtt.onRnrNak();
        goBack();
    }

    private void onTimer() {
        long now = worker.now();
        if (unackedPsn == unsentPsn) {
            return;
        }
        if (now - deadline < 0) {
            timer.startAt(deadline);
            return;
        }
        if (inRnrWait) {
            inRnrWait = false;
        } else if ((silenceNanos += timeout) >= retryConfig.giveUpNanos()) {
            // Timeouts are added up in place of reading the clock, so that a pause of this process uses up only one.
            String message = "the peer acknowledged nothing for " + silenceNanos / 1_000_000
                    + " ms; check that it still runs, and that the path carries packets with " + path.mtu()
                    + " bytes of payload (the setting roce.mtu)";
            queuePair.fail(new Failure(Reason.CONNECTION_LOST, message), oldestRequest(), Status.RETRY_EXCEEDED);
            return;
        } else {
            queuePair.count(Counter.WIRE_TIMEOUTS, 1);
            window.onTimeout(packetizer.nextPsn - unackedPsn);
            rtt.onTimeout();
            goBack();
            if (isLongSilence()) {
                queuePair.checkPeerKnowsConnection();
            }
        }
        restartTimer(now);
        queuePair.shard.transmitScheduler.sendNow(queuePair);
    }

    private void goBack() {
        retryPsn = unackedPsn;
        packetizer.restart(oldestRequestPsn, unackedPsn);
    }

    private void restartTimer(long now) {
        timeout = isLongSilence() ? LONG_SILENCE_TIMEOUT_NANOS : rtt.rtoNanos();
        setDeadline(now + timeout);
    }

    private boolean isLongSilence() {
        return (retryConfig.toleratesPauses() || retryConfig.isEndless()) && silenceNanos >= LONG_SILENCE_NANOS;
    }

    /** Returns whether a PSN is that of an unacknowledged request, or of a keep-alive probe. */
    boolean isUnanswered(int wirePsn) {
        return ((wirePsn - (unackedPsn - 1)) & Packet.MASK_24) <= unsentPsn - unackedPsn;
    }

    /** An ICMP error says that the peer's UDP port is closed. */
    void onPortUnreachable() {
        String message = "the peer's UDP port is unreachable: its process has ended, or a firewall rejects it";
        WorkRequest request = unackedPsn < unsentPsn ? oldestRequest() : null;
        queuePair.fail(new Failure(Reason.CONNECTION_LOST, message), request, Status.RETRY_EXCEEDED);
    }

    private void setDeadline(long due) {
        deadline = due;
        timer.startBy(due);
    }

    /** Returns the work request of the oldest unacknowledged PSN, and completes any no-ops before it. */
    private WorkRequest oldestRequest() {
        while (true) {
            WorkRequest request = queuePair.sends().at(queuePair.sendsCompleted());
            if (request.opcode() != Opcode.NOP) {
                return request;
            }
            queuePair.completeSend(Status.SUCCESS);
        }
    }

    private WorkRequest requestWith(long psn) {
        WorkRequest request = oldestRequest();
        long sequence = queuePair.sendsCompleted();
        for (long end = oldestRequestPsn + psnCount(request); end <= psn; end += psnCount(request)) {
            request = queuePair.sends().at(++sequence);
        }
        return request;
    }

    private long psnCount(WorkRequest request) {
        return request.opcode() == Opcode.NOP ? 0 : Packet.psnCount(request.length(), path.mtu());
    }

    void stop() {
        timer.cancel();
    }
}
