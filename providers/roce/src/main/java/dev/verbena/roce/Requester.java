package dev.verbena.roce;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.Engine;
import dev.verbena.soft.Timer;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;

/** The sending half of a reliable connection: takes the peer's answers, completes requests, and goes back after a loss. */
final class Requester {
    private static final long NONE = Long.MIN_VALUE;
    private static final long LONGEST_BACK_OFF_NANOS = 50_000_000;
    private static final int MAX_DOUBLINGS = 12;

    // A peer that has been silent this long is paused or gone, and is tried less often.
    private static final long LONG_SILENCE_NANOS = 2_000_000_000;
    private static final long LONG_SILENCE_TIMEOUT_NANOS = 1_000_000_000;

    final Patience patience;
    final int readDepth;

    private final ReliableQueuePair queuePair;
    private final Engine engine;
    private final Path path;
    private final Window window;
    private final RoundTrip roundTrip;
    private final Requests requests;
    private final Cursor landing = new Cursor();
    private final MemorySegment word = MemorySegment.ofArray(new long[1]);
    private final Timer timer;

    /** The first PSN of the oldest request that has not completed. */
    private long oldestFirst;

    /** The first PSN that is not answered. */
    private long oldest;

    /** The first PSN that was never sent. */
    private long highest;

    /** Where it last went back to. Until that is answered, further reports of the gap are about the earlier attempt. */
    private long wentBackTo = NONE;

    /** The timer may be set earlier than this, which saves moving it at each acknowledgement. */
    private long deadline;

    private long timeout;
    private long silence;
    private boolean waitsForReceive;
    private int refusals;

    Requester(ReliableQueuePair queuePair, Path path, int psn, int readDepth, Patience patience) {
        this.queuePair = queuePair;
        this.engine = queuePair.device.engine();
        this.path = path;
        this.readDepth = readDepth;
        this.patience = patience;
        window = new Window(queuePair.device.port.socket().receiveRoom());
        roundTrip = new RoundTrip(patience);
        requests = new Requests(queuePair, path, window, readDepth);
        timer = engine.newTimer(this::onTimer);
        oldestFirst = psn;
        oldest = psn;
        highest = psn;
        requests.restart(psn, psn);
    }

    long nextPsn() {
        return highest;
    }

    long oldestPsn() {
        return oldest;
    }

    /** Returns whether more could follow at once. */
    boolean send() {
        if (waitsForReceive) {
            return false;
        }
        long from = requests.next();
        boolean hasMore = requests.send(oldest);
        long to = requests.next();
        if (from < highest) {
            queuePair.count(Counter.WIRE_RETRIES, Math.min(to, highest) - from);
        }
        if (to > highest) {
            long now = engine.now();
            roundTrip.onSent(highest, now);
            if (oldest == highest) {
                restartTimer(now);
            }
            highest = to;
        }
        return hasMore;
    }

    void onResponse(Packet packet) {
        long psn = packet.psnNear(oldest);
        if (psn < oldest || psn >= highest) {
            queuePair.count(psn < oldest ? Counter.DROPPED_DUPLICATES : Counter.DROPPED_OUT_OF_ORDER, 1);
            return;
        }
        long before = oldest;
        if (packet.operation() != Operation.ACKNOWLEDGE) {
            onData(packet, psn, before);
        } else if (Syndrome.isAck(packet.syndrome())) {
            boolean whole = acknowledge(psn + 1);
            onProgress(before);
            if (!whole) {
                onGap();
            }
        } else {
            acknowledge(psn);
            onProgress(before);
            onNak(packet.syndrome(), psn);
        }
    }

    /** The peer has left, and had received all before this PSN. */
    void onLastWord(int wirePsn) {
        long upTo = oldest + ((wirePsn - oldest) & Packet.MASK_24);
        if (upTo <= highest) {
            acknowledge(upTo);
        }
    }

    /** Completes the Sends and Writes before a PSN. Returns false if a Read or atomic, which needs its data, is in the way. */
    private boolean acknowledge(long upTo) {
        while (oldest < upTo) {
            WorkRequest request = oldestRequest();
            if (request.opcode().isReadOrAtomic()) {
                return false;
            }
            advanceTo(Math.min(upTo, oldestFirst + packetsOf(request)), request);
        }
        return true;
    }

    private void advanceTo(long psn, WorkRequest request) {
        oldest = psn;
        if (psn == oldestFirst + packetsOf(request)) {
            oldestFirst = psn;
            queuePair.completeSend(Status.SUCCESS);
        }
    }

    private void onData(Packet packet, long psn, long before) {
        if (!acknowledge(psn)) {
            queuePair.count(Counter.DROPPED_OUT_OF_ORDER, 1);
            onProgress(before);
            onGap();
            return;
        }
        WorkRequest request = oldestRequest();
        long index = psn - oldestFirst;
        long offset = index * path.mtu();
        if (!fits(packet, request, offset)) {
            queuePair.fail(
                    new Failure(
                            Reason.PROTOCOL_ERROR,
                            "the peer answered a " + request.opcode() + " of " + request.length() + " bytes with a "
                                    + packet.operation() + " of " + packet.payloadLength()),
                    request,
                    Status.REMOTE_OPERATION_ERROR);
            return;
        }
        landing.seek(request, offset);
        if (request.opcode() == Opcode.READ) {
            landing.put(packet.memory(), packet.payloadOffset(), packet.payloadLength());
        } else {
            word.set(JAVA_LONG, 0, packet.formerValue());
            landing.put(word, 0, Long.BYTES);
        }
        requests.onResponse(psn, index, index + 1 == packetsOf(request));
        advanceTo(psn + 1, request);
        onProgress(before);
    }

    /** First and Last are not checked, since responders differ in how they mark a Read that is taken up again. */
    private boolean fits(Packet packet, WorkRequest request, long offset) {
        if (packet.operation() != Operation.READ_RESPONSE_MIDDLE && !Syndrome.isAck(packet.syndrome())) {
            return false;
        }
        if (request.opcode() == Opcode.READ) {
            return packet.operation().kind == Operation.Kind.READ_RESPONSE
                    && packet.payloadLength() == Math.min(path.mtu(), request.length() - offset);
        }
        return request.opcode().isReadOrAtomic() && packet.operation() == Operation.ATOMIC_RESPONSE;
    }

    private void onProgress(long before) {
        if (oldest == before) {
            return;
        }
        long now = engine.now();
        if (requests.next() < oldest) {
            requests.restart(oldestFirst, oldest);
        }
        window.onAcknowledged(oldest - before);
        roundTrip.onAcknowledged(oldest, now);
        silence = 0;
        refusals = 0;
        waitsForReceive = false;
        if (oldest < highest) {
            restartTimer(now);
        }
    }

    private void onNak(int syndrome, long psn) {
        if (syndrome == Syndrome.OUT_OF_SEQUENCE || (Syndrome.isNotReady(syndrome) && psn > oldest)) {
            onGap();
        } else if (Syndrome.isNotReady(syndrome)) {
            onNotReady(TimeCodes.notReadyNanos(syndrome & Syndrome.LOW_BITS));
        } else {
            queuePair.count(Counter.ERRORS_RECEIVED, 1);
            WorkRequest culprit = requestWith(psn);
            Refusal refusal = Refusal.of(syndrome, culprit);
            queuePair.fail(refusal.failure(), culprit, refusal.status());
        }
    }

    private void onGap() {
        if (wentBackTo != oldest) {
            window.onLoss(requests.next() - oldest);
            roundTrip.onLoss();
            goBack();
            restartTimer(engine.now());
        }
    }

    private void onNotReady(long delay) {
        if (waitsForReceive) {
            return;
        }
        queuePair.count(Counter.WIRE_NOT_READY, 1);
        int allowed = patience.notReadyRetries();
        if (allowed != Patience.FOR_EVER && refusals == allowed) {
            String message = "the peer had no receive posted, at " + (allowed + 1) + (allowed == 0 ? " try" : " tries")
                    + "; post receives there before sending, or allow more retries";
            queuePair.fail(new Failure(Reason.RECEIVER_NOT_READY, message), oldestRequest(), Status.RECEIVER_NOT_READY);
            return;
        }
        // The delay is a minimum. Backing off keeps a peer that never posts from costing a core.
        setDeadline(engine.now() + Math.max(delay, Math.min(delay << refusals, LONGEST_BACK_OFF_NANOS)));
        refusals = Math.min(refusals + 1, MAX_DOUBLINGS);
        waitsForReceive = true;
        silence = 0;
        window.onNotReady();
        roundTrip.onNotReady();
        goBack();
    }

    private void onTimer() {
        long now = engine.now();
        if (oldest == highest) {
            return;
        }
        if (now - deadline < 0) {
            timer.startAt(deadline);
            return;
        }
        if (waitsForReceive) {
            waitsForReceive = false;
        } else if ((silence += timeout) >= patience.silenceNanos()) {
            // Timeouts are added up in place of reading the clock, so that a pause of this process uses up only one.
            queuePair.fail(Refusal.silence(silence, path), oldestRequest(), Status.RETRY_EXCEEDED);
            return;
        } else {
            queuePair.count(Counter.WIRE_TIMEOUTS, 1);
            window.onTimeout(requests.next() - oldest);
            roundTrip.onTimeout();
            goBack();
            if (isLongSilence()) {
                queuePair.checkPeerKnowsConnection();
            }
        }
        restartTimer(now);
        queuePair.device.rota.run(queuePair);
    }

    private void goBack() {
        wentBackTo = oldest;
        requests.restart(oldestFirst, oldest);
    }

    private void restartTimer(long now) {
        timeout = isLongSilence() ? LONG_SILENCE_TIMEOUT_NANOS : roundTrip.timeoutNanos();
        setDeadline(now + timeout);
    }

    private boolean isLongSilence() {
        return patience.outlastsPauses() && silence >= LONG_SILENCE_NANOS;
    }

    /** Returns whether a PSN is that of an unanswered request, or of a keep-alive. */
    boolean isUnanswered(int wirePsn) {
        return ((wirePsn - (oldest - 1)) & Packet.MASK_24) <= highest - oldest;
    }

    /** The peer's host says that its port is closed. */
    void onPortUnreachable() {
        queuePair.fail(
                new Failure(
                        Reason.CONNECTION_LOST,
                        "the peer's UDP port is unreachable: its process has ended, or a firewall rejects it"),
                oldest < highest ? oldestRequest() : null,
                Status.RETRY_EXCEEDED);
    }

    private void setDeadline(long due) {
        deadline = due;
        timer.startBy(due);
    }

    private WorkRequest oldestRequest() {
        return queuePair.sends().at(queuePair.sendsCompleted());
    }

    private WorkRequest requestWith(long psn) {
        long sequence = queuePair.sendsCompleted();
        WorkRequest request = oldestRequest();
        for (long end = oldestFirst + packetsOf(request); end <= psn; end += packetsOf(request)) {
            request = queuePair.sends().at(++sequence);
        }
        return request;
    }

    private long packetsOf(WorkRequest request) {
        return Packet.countFor(request.length(), path.mtu());
    }

    void stop() {
        timer.cancel();
    }
}
