package dev.verbena.iwarp;

import static java.util.Objects.requireNonNull;

import dev.verbena.Opcode;
import dev.verbena.soft.LocalError;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.soft.net.IoVector;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/**
 * Turns the send queue's work requests, and the pending Read and Atomic Responses, into FPDUs.
 *
 * <p>{@link #fill} lays out as many FPDUs as a batch holds. The socket may accept fewer bytes, so {@link #commit} then replays the
 * same steps, without writing, up to the FPDU in which the socket stopped. No state is kept for each FPDU.
 */
final class Framer {
    private final SoftQueuePair queuePair;
    private final WorkQueue sends;
    private final OutboundReadQueue requests;
    private final InboundReadQueue responses;
    private final FpduBatch batch;
    private final int outboundReads;
    private final Position at = new Position();
    private final Position committed = new Position();

    /** Fixed for a batch, so that the replay in {@link #commit} makes the same choices. */
    private long published;

    private boolean writing;
    private Mulpdu mulpdu = Mulpdu.UNLIMITED;

    /** The bytes of the batch up to {@link #at}. */
    private int batchBytes;

    Framer(
            SoftQueuePair queuePair,
            OutboundReadQueue requests,
            InboundReadQueue responses,
            FpduBatch batch,
            int outboundReads) {
        this.queuePair = queuePair;
        this.sends = queuePair.sends();
        this.requests = requests;
        this.responses = responses;
        this.batch = batch;
        this.outboundReads = outboundReads;
        at.send = queuePair.sendsCompleted();
    }

    /** Queues a zero-length message between two others. The application sees no completion for it. */
    void addEmpty(ReadyToReceive kind) {
        if (at.empty == null) {
            at.empty = kind;
        }
    }

    /** Returns false if {@link #fill} is sure to find nothing. */
    boolean mayHaveWork() {
        return at.empty != null || at.send < sends.published() || at.response < responses.added();
    }

    /** Lays out the next batch, which is empty if nothing can be sent now. Beyond its first FPDU, it keeps within {@code room} bytes. */
    IoVector fill(Mulpdu limit, int room) throws ProtocolViolation {
        if (at.sendOffset > 0) {
            LocalError.checkSend(sends.at(at.send));
        }
        mulpdu = limit;
        batchBytes = 0;
        committed.copyFrom(at);
        published = sends.published();
        writing = true;
        batch.out.clear();
        boolean more = true;
        while (more) {
            more = step() > 0 && batch.hasRoom(room);
        }
        if (batch.out.length() == 0 && at.response < responses.added()) {
            throw revoked(responses.at(at.response));
        }
        return batch.out;
    }

    /** After an empty batch: completes the no-ops that it has passed, and fails the next request if that must fail and its turn has come. */
    void finishLocalRequests() {
        release();
        if (at.send < sends.published() && at.send == queuePair.sendsCompleted() && !at.immediateDue) {
            LocalError.checkSend(sends.at(at.send));
        }
    }

    /** Notes that the socket took {@code written} bytes. Returns how many more belong to the FPDU that it stopped in. */
    int commit(int written) {
        int end = batch.out.length();
        if (written < end) {
            at.copyFrom(committed);
            writing = false;
            for (batchBytes = 0; batchBytes < written; ) {
                step();
            }
            end = batchBytes;
        }
        return end - written;
    }

    /** Releases the committed requests and responses. Call it once the rest of the last FPDU is copied to the backlog. */
    void release() {
        responses.releaseBefore(at.response);
        requests.onTransmitted(at.send);
    }

    /** Returns the partly sent Send or Write, if the segment that the peer's Terminate quotes belongs to it. */
    @Nullable
    WorkRequest unfinishedSource(DdpSegment quoted) {
        if (at.sendOffset == 0) {
            return null;
        }
        WorkRequest request = sends.at(at.send);
        boolean matches = isWrite(request.opcode())
                ? quoted.opcode() == Rdmap.WRITE
                        && quoted.key() == request.remoteKey()
                        && Long.compareUnsigned(quoted.taggedOffset() - request.remoteAddress(), at.sendOffset) < 0
                : Rdmap.isSend(quoted.opcode()) && quoted.msn() == at.sendMsn;
        return matches ? request : null;
    }

    private static boolean isWrite(Opcode opcode) {
        return opcode == Opcode.WRITE || opcode == Opcode.WRITE_WITH_IMMEDIATE;
    }

    /** Moves on by one FPDU, and returns its size, or 0 if there is none or it belongs in the next batch. */
    private int step() {
        int size = mulpdu.payload(batchBytes, Fpdu.UNTAGGED_HEADER, 0) < 0 ? 0 : stepNext();
        batchBytes += size;
        return size;
    }

    private int stepNext() {
        // Two messages of one class must not interleave, so each is finished before the next. The send queue and the
        // responses alternate.
        if (at.responseOffset > 0) {
            return stepResponse();
        }
        if (at.sendOffset > 0 || at.immediateDue) {
            return stepSend(sends.at(at.send));
        }
        if (at.empty != null) {
            return stepEmpty(at.empty);
        }
        WorkRequest next = nextToSend();
        boolean responseDue = at.response < responses.added();
        if (next != null && (at.respondedLast || !responseDue)) {
            return stepSend(next);
        }
        return responseDue ? stepResponse() : 0;
    }

    /** Passes over no-ops, and returns the request that may start now, if there is one. */
    private @Nullable WorkRequest nextToSend() {
        for (; at.send < published; at.send++) {
            WorkRequest request = sends.at(at.send);
            if (writing && LocalError.mustFail(request)) {
                // A region can be revoked at any time, and the replay must stop where this did.
                published = at.send;
                return null;
            }
            if (!mayStart(request)) {
                return null;
            }
            if (request.opcode() != Opcode.NOP) {
                return request;
            }
        }
        return null;
    }

    private boolean mayStart(WorkRequest request) {
        int inFlight = at.requestMsn - requests.oldestMsn();
        return (!request.isFenced() || inFlight == 0)
                && (!request.opcode().isReadOrAtomic() || inFlight < outboundReads);
    }

    private int stepSend(WorkRequest request) {
        Opcode opcode = request.opcode();
        if (at.immediateDue) {
            return stepImmediate(request);
        }
        if (opcode.isReadOrAtomic()) {
            at.respondedLast = false;
            at.send++;
            return opcode == Opcode.READ
                    ? stepReadRequest(request.length(), request.remoteKey(), request.remoteAddress())
                    : stepAtomicRequest(request);
        }
        long offset = at.sendOffset;
        boolean tagged = isWrite(opcode);
        int header = tagged ? Fpdu.TAGGED_HEADER : Fpdu.UNTAGGED_HEADER;
        int payload = mulpdu.payload(batchBytes, header, request.length() - offset);
        if (payload < 0) {
            return 0;
        }
        at.respondedLast = false;
        boolean last = offset + payload == request.length();
        if (writing) {
            batch.source.seek(request, offset);
            if (tagged) {
                batch.addTagged(Rdmap.WRITE, last, payload, request.remoteKey(), request.remoteAddress() + offset);
            } else {
                int key = opcode == Opcode.SEND_WITH_INVALIDATE ? request.remoteKey() : 0;
                batch.addSend(sendOpcode(request), last, payload, key, at.sendMsn, offset);
            }
        }
        at.sendOffset = last ? 0 : offset + payload;
        if (last) {
            at.immediateDue = opcode == Opcode.WRITE_WITH_IMMEDIATE;
            at.send += at.immediateDue ? 0 : 1;
            at.sendMsn += tagged ? 0 : 1;
        }
        return size(header, payload);
    }

    private static int sendOpcode(WorkRequest request) {
        if (request.opcode() == Opcode.SEND_WITH_INVALIDATE) {
            return request.isSolicited() ? Rdmap.SEND_SOLICITED_INVALIDATE : Rdmap.SEND_INVALIDATE;
        }
        return request.isSolicited() ? Rdmap.SEND_SOLICITED : Rdmap.SEND;
    }

    /** RFC 7306, 6: a Write with immediate data is a Write, then a message whose first 4 of 8 bytes are the value. */
    private int stepImmediate(WorkRequest request) {
        if (writing) {
            int opcode = request.isSolicited() ? Rdmap.IMMEDIATE_SOLICITED : Rdmap.IMMEDIATE;
            int body = batch.beginBody(opcode, Rdmap.IMMEDIATE_BYTES, at.sendMsn);
            batch.staging().set(Fpdu.LONG, body, (long) request.immediate() << 32);
            batch.endBody(Rdmap.IMMEDIATE_BYTES);
        }
        at.immediateDue = false;
        at.sendMsn++;
        at.send++;
        return size(Fpdu.UNTAGGED_HEADER, Rdmap.IMMEDIATE_BYTES);
    }

    private int stepReadRequest(long length, int key, long address) {
        int msn = at.requestMsn++;
        if (writing) {
            int body = batch.beginBody(Rdmap.READ_REQUEST, Rdmap.ReadRequest.BYTES, msn);
            Rdmap.ReadRequest.write(batch.staging(), body, OutboundReadQueue.sinkKey(msn), 0, length, key, address);
            batch.endBody(Rdmap.ReadRequest.BYTES);
        }
        return size(Fpdu.UNTAGGED_HEADER, Rdmap.ReadRequest.BYTES);
    }

    private int stepAtomicRequest(WorkRequest request) {
        int msn = at.requestMsn++;
        if (writing) {
            int body = batch.beginBody(Rdmap.ATOMIC_REQUEST, Rdmap.AtomicRequest.BYTES, msn);
            Rdmap.AtomicRequest.write(batch.staging(), body, msn, request);
            batch.endBody(Rdmap.AtomicRequest.BYTES);
        }
        return size(Fpdu.UNTAGGED_HEADER, Rdmap.AtomicRequest.BYTES);
    }

    private int stepEmpty(ReadyToReceive kind) {
        at.empty = null;
        if (kind == ReadyToReceive.READ) {
            return stepReadRequest(0, Rdmap.EMPTY_KEY, 0);
        }
        if (kind == ReadyToReceive.WRITE) {
            if (writing) {
                batch.addTagged(Rdmap.WRITE, true, 0, Rdmap.EMPTY_KEY, Rdmap.LARGE_FPDUS);
            }
            return size(Fpdu.TAGGED_HEADER, 0);
        }
        if (writing) {
            batch.addSend(Rdmap.SEND, true, 0, 0, at.sendMsn, 0);
        }
        at.sendMsn++;
        return size(Fpdu.UNTAGGED_HEADER, 0);
    }

    private int stepResponse() {
        InboundReadQueue.Response response = responses.at(at.response);
        SoftGrant grant = response.grant;
        // The replay must not see a revocation that came after the bytes were laid out.
        if (writing && grant != null && !grant.isValid()) {
            return 0;
        }
        if (response.atomic) {
            at.respondedLast = true;
            return stepAtomicResponse(response);
        }
        long offset = at.responseOffset;
        int payload = mulpdu.payload(batchBytes, Fpdu.TAGGED_HEADER, response.contiguousFrom(offset));
        if (payload < 0) {
            return 0;
        }
        at.respondedLast = true;
        boolean last = offset + payload == response.length;
        if (writing) {
            response.seek(batch.source, offset);
            batch.addTagged(Rdmap.READ_RESPONSE, last, payload, response.tag, response.value + offset);
        }
        at.responseOffset = last ? 0 : offset + payload;
        at.response += last ? 1 : 0;
        return size(Fpdu.TAGGED_HEADER, payload);
    }

    private int stepAtomicResponse(InboundReadQueue.Response response) {
        if (writing) {
            int body = batch.beginBody(Rdmap.ATOMIC_RESPONSE, Rdmap.AtomicResponse.BYTES, at.atomicResponseMsn);
            batch.staging().set(Fpdu.INT, body + Rdmap.AtomicResponse.ID, response.tag);
            batch.staging().set(Fpdu.LONG, body + Rdmap.AtomicResponse.VALUE, response.value);
            batch.endBody(Rdmap.AtomicResponse.BYTES);
        }
        at.atomicResponseMsn++;
        at.response++;
        return size(Fpdu.UNTAGGED_HEADER, Rdmap.AtomicResponse.BYTES);
    }

    private ProtocolViolation revoked(InboundReadQueue.Response response) {
        int key = requireNonNull(response.grant).remote().key();
        return new ProtocolViolation(
                TerminateCode.SOURCE_KEY,
                "a grant was revoked while the peer was reading it",
                response.quote(key, at.responseOffset));
    }

    private static int size(int header, int payload) {
        return header + payload + Fpdu.trailerAfter(payload);
    }

    /** A place between two FPDUs of the outgoing stream. */
    private static final class Position {
        long send;
        long sendOffset;
        boolean immediateDue;
        long response;
        long responseOffset;
        boolean respondedLast;
        int sendMsn = 1;
        int requestMsn = 1;
        int atomicResponseMsn = 1;

        @Nullable
        ReadyToReceive empty;

        void copyFrom(Position other) {
            send = other.send;
            sendOffset = other.sendOffset;
            immediateDue = other.immediateDue;
            response = other.response;
            responseOffset = other.responseOffset;
            respondedLast = other.respondedLast;
            sendMsn = other.sendMsn;
            requestMsn = other.requestMsn;
            atomicResponseMsn = other.atomicResponseMsn;
            empty = other.empty;
        }
    }
}
