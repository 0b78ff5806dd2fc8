package dev.verbena.iwarp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Opcode;
import dev.verbena.Status;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.LocalError;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import org.jspecify.annotations.Nullable;

/** Checks each incoming DDP segment (RFC 5041, 7.1; RFC 5040, 7.2), says where its payload goes, and delivers messages. */
final class DdpReceiver {
    private final SoftQueuePair queuePair;
    private final OutboundReadQueue requests;
    private final StagValidator stagValidator;
    private final boolean extensions;
    private final Runnable onFirstFrame;
    private final Cursor target = new Cursor();

    /** The next MSN of each untagged queue. */
    private final int[] nextMsn = {1, 1, 1, 1};

    private @Nullable ReadyToReceive awaited;
    private @Nullable SoftGrant writeGrant;
    private @Nullable Terminate terminate;
    private boolean heardFromPeer;
    private boolean takesLargeFpdus;
    private boolean inSend;
    private boolean inWrite;
    private long sendBytes;
    private long responseBytes;

    /** The length of the latest Write, which immediate data that follows it reports. */
    private long writeBytes;

    private int writeKey;
    private long nextWriteOffset;

    /** {@code awaited} is the RTR message that must come first, or null. */
    DdpReceiver(
            SoftQueuePair queuePair,
            OutboundReadQueue requests,
            StagValidator stagValidator,
            boolean extensions,
            @Nullable ReadyToReceive awaited,
            Runnable onFirstFrame) {
        this.queuePair = queuePair;
        this.requests = requests;
        this.stagValidator = stagValidator;
        this.extensions = extensions;
        this.awaited = awaited;
        this.onFirstFrame = onFirstFrame;
    }

    @Nullable
    Terminate terminate() {
        return terminate;
    }

    /** Returns whether the peer has said that FPDUs need not fit a TCP segment. */
    boolean takesLargeFpdus() {
        return takesLargeFpdus;
    }

    /** Returns whether some message has begun in an earlier segment, and not ended. */
    boolean isInMessage() {
        return inSend || inWrite || responseBytes > 0;
    }

    /** Checks the header of a Write, Read Response or Send, and points {@link #target} at the buffer for its payload. */
    void beginData(DdpSegment segment) throws ProtocolViolation {
        checkHeader(segment);
        writeGrant = null;
        if (awaited != null) {
            checkReadyToReceive(segment, segment.payload());
        } else if (segment.opcode() == Rdmap.WRITE) {
            beginWrite(segment);
        } else if (segment.opcode() == Rdmap.READ_RESPONSE) {
            beginReadResponse(segment);
        } else {
            beginSend(segment);
        }
    }

    /** Returns where the next payload byte goes. The lock may have been released since the header was checked. */
    Cursor target(DdpSegment segment) throws ProtocolViolation {
        if (writeGrant != null && !writeGrant.isValid()) {
            throw segment.violates(TerminateCode.SINK_KEY, "a grant was revoked while the peer was writing to it");
        }
        target.requireNotRevoked();
        return target;
    }

    /** Called once the segment's whole payload is placed. */
    void endData(DdpSegment segment) throws ProtocolViolation {
        boolean last = segment.isLast();
        if (segment.opcode() == Rdmap.WRITE) {
            takesLargeFpdus |= segment.payload() == 0 && segment.taggedOffset() == Rdmap.LARGE_FPDUS;
            writeBytes = (inWrite ? writeBytes : 0) + segment.payload();
            inWrite = !last;
            writeGrant = null;
        } else if (segment.opcode() == Rdmap.READ_RESPONSE) {
            responseBytes = last ? 0 : responseBytes + segment.payload();
            if (last) {
                requests.onAnswered();
            }
        } else {
            sendBytes += segment.payload();
            inSend = !last;
            if (last) {
                endSend(segment);
            }
        }
        onFrame();
    }

    /** Handles a whole RDMAP control message, whose body is at {@code at}. */
    void onBody(DdpSegment segment, MemorySegment in, int at) throws ProtocolViolation {
        if (segment.opcode() == Rdmap.TERMINATE) {
            terminate = Terminate.decode(in.asSlice(at, segment.payload()).toArray(JAVA_BYTE));
            return;
        }
        checkHeader(segment);
        switch (segment.opcode()) {
            case Rdmap.READ_REQUEST -> {
                checkBody(segment, Rdmap.ReadRequest.BYTES);
                checkReadyToReceive(segment, in.get(Fpdu.INT, at + Rdmap.ReadRequest.LENGTH));
                stagValidator.onReadRequest(segment, in, at);
            }
            case Rdmap.ATOMIC_REQUEST -> {
                checkBody(segment, Rdmap.AtomicRequest.BYTES);
                stagValidator.onAtomicRequest(segment, in, at);
            }
            case Rdmap.ATOMIC_RESPONSE -> {
                checkBody(segment, Rdmap.AtomicResponse.BYTES);
                onAtomicResponse(segment, in, at);
            }
            default -> {
                checkBody(segment, Rdmap.IMMEDIATE_BYTES);
                onImmediate(segment, in.get(Fpdu.INT, at));
            }
        }
        nextMsn[segment.queue()]++;
        onFrame();
    }

    private void onFrame() {
        if (!heardFromPeer) {
            heardFromPeer = true;
            awaited = null;
            onFirstFrame.run();
        }
    }

    private void checkHeader(DdpSegment segment) throws ProtocolViolation {
        if (!segment.hasDdpVersion()) {
            TerminateCode fault = segment.isTagged() ? TerminateCode.TAGGED_VERSION : TerminateCode.UNTAGGED_VERSION;
            throw segment.violates(fault, "the peer does not speak DDP version 1");
        }
        if (!segment.hasRdmapVersion()) {
            throw segment.violates(TerminateCode.RDMAP_VERSION, "the peer does not speak RDMAP version 1");
        }
        int opcode = segment.opcode();
        if (opcode > (extensions ? Rdmap.ATOMIC_RESPONSE : Rdmap.TERMINATE)
                || Rdmap.isTagged(opcode) != segment.isTagged()) {
            throw segment.violates(
                    TerminateCode.OPCODE,
                    "the peer sent opcode " + opcode + (segment.isTagged() ? " tagged" : " untagged")
                            + ", which this device does not take");
        }
        if (!segment.isTagged()) {
            checkSequence(segment, Rdmap.queueOf(opcode));
        }
    }

    /** Checks the queue number, MSN and MO. TCP keeps the order, so each has only one valid value. */
    private void checkSequence(DdpSegment segment, int queue) throws ProtocolViolation {
        if (segment.queue() != queue) {
            throw unexpected(segment, TerminateCode.QUEUE, "queue", Integer.toUnsignedLong(segment.queue()), queue);
        }
        if (segment.msn() != nextMsn[queue]) {
            throw unexpected(
                    segment,
                    TerminateCode.MSN,
                    "MSN",
                    Integer.toUnsignedLong(segment.msn()),
                    Integer.toUnsignedLong(nextMsn[queue]));
        }
        long offset = queue == Rdmap.SEND_QUEUE ? sendBytes : 0;
        if (segment.messageOffset() != offset) {
            throw unexpected(segment, TerminateCode.MESSAGE_OFFSET, "message offset", segment.messageOffset(), offset);
        }
    }

    private static ProtocolViolation unexpected(
            DdpSegment segment, TerminateCode fault, String what, long got, long due) {
        return segment.violates(fault, "the peer sent " + what + ' ' + got + " where " + due + " was due");
    }

    private void checkBody(DdpSegment segment, int bytes) throws ProtocolViolation {
        if (segment.payload() != bytes || !segment.isLast() || (inSend && segment.queue() == Rdmap.SEND_QUEUE)) {
            throw segment.violates(
                    segment.payload() > bytes ? TerminateCode.TOO_LONG : TerminateCode.STREAM_BROKEN,
                    "the peer's message with opcode " + segment.opcode() + " is not one segment of " + bytes
                            + " bytes");
        }
        checkReadyToReceive(segment, 0);
    }

    private void checkReadyToReceive(DdpSegment segment, int dataLength) throws ProtocolViolation {
        if (awaited != null && (segment.opcode() != awaited.opcode || dataLength != 0 || !segment.isLast())) {
            throw new ProtocolViolation(
                    TerminateCode.NO_MATCHING_RTR, "the peer did not begin with the agreed empty " + awaited);
        }
    }

    private void beginWrite(DdpSegment segment) throws ProtocolViolation {
        if (segment.payload() > 0) {
            if (inWrite && writeBytes > 0) {
                checkContinuesWrite(segment);
            }
            SoftGrant grant = stagValidator.admitWrite(segment);
            target.seek(grant.memory(), grant.offsetOf(segment.taggedOffset()));
            writeGrant = grant;
            writeKey = segment.key();
            nextWriteOffset = segment.taggedOffset() + segment.payload();
        }
    }

    /** RFC 5041, 5.2 and 5.3. A race in Linux's siw skips or repeats an offset, which would damage the data unseen. */
    private void checkContinuesWrite(DdpSegment segment) throws ProtocolViolation {
        if (segment.key() != writeKey) {
            throw segment.violates(TerminateCode.STREAM_BROKEN, "the peer changed its key in the middle of a Write");
        }
        long slip = segment.taggedOffset() - nextWriteOffset;
        if (slip != 0) {
            throw segment.violates(
                    TerminateCode.STREAM_BROKEN,
                    "the peer's Write went on at byte " + (writeBytes + slip) + " where " + writeBytes + " was due");
        }
    }

    private void beginReadResponse(DdpSegment segment) throws ProtocolViolation {
        WorkRequest read = requests.oldest();
        int payload = segment.payload();
        if (!requests.isWaiting() || (read != null && read.opcode() != Opcode.READ)) {
            throw segment.violates(
                    payload > 0 ? TerminateCode.SINK_KEY : TerminateCode.OPCODE,
                    "the peer answered a Read that was not made");
        }
        if (payload > 0 && segment.key() != OutboundReadQueue.sinkKey(requests.oldestMsn())) {
            throw segment.violates(TerminateCode.SINK_KEY, "the peer answered a Read under the wrong key");
        }
        long left = (read == null ? 0 : read.length()) - responseBytes;
        if ((payload > 0 && segment.taggedOffset() != responseBytes)
                || payload > left
                || (segment.isLast() && payload < left)) {
            throw segment.violates(
                    TerminateCode.SINK_BOUNDS, "the peer answered a Read with another range than was asked for");
        }
        if (read != null) {
            target.seek(read, responseBytes);
        }
    }

    private void beginSend(DdpSegment segment) throws ProtocolViolation {
        WorkRequest receive = requireReceive(segment);
        long end = sendBytes + segment.payload();
        if (end > receive.length()) {
            throw segment.violates(
                    TerminateCode.TOO_LONG,
                    "the peer sent " + (segment.isLast() ? "" : "at least ") + end + " bytes to a receive of "
                            + receive.length() + "; post longer receives");
        }
        target.seek(receive, sendBytes);
    }

    private WorkRequest requireReceive(DdpSegment segment) throws ProtocolViolation {
        WorkRequest receive = queuePair.currentReceive();
        if (receive == null) {
            throw segment.violates(
                    TerminateCode.NO_BUFFER,
                    "a message came while no receive was posted, and iWARP does not retry; post receives earlier");
        }
        LocalError.checkReceive(receive);
        return receive;
    }

    private void endSend(DdpSegment segment) throws ProtocolViolation {
        int opcode = segment.opcode();
        boolean invalidates = opcode == Rdmap.SEND_INVALIDATE || opcode == Rdmap.SEND_SOLICITED_INVALIDATE;
        if (invalidates) {
            stagValidator.invalidate(segment);
        }
        if (awaited == null) {
            queuePair.completeReceive(
                    invalidates ? Opcode.RECEIVE_WITH_INVALIDATE : Opcode.RECEIVE,
                    Status.SUCCESS,
                    sendBytes,
                    invalidates ? segment.key() : 0,
                    opcode >= Rdmap.SEND_SOLICITED);
        }
        nextMsn[Rdmap.SEND_QUEUE]++;
        sendBytes = 0;
        writeBytes = inWrite ? writeBytes : 0;
    }

    private void onImmediate(DdpSegment segment, int value) throws ProtocolViolation {
        if (inWrite) {
            throw segment.violates(
                    TerminateCode.STREAM_BROKEN, "the peer sent immediate data before the end of its Write");
        }
        requireReceive(segment);
        queuePair.completeReceive(
                Opcode.RECEIVE_WRITE_WITH_IMMEDIATE,
                Status.SUCCESS,
                writeBytes,
                value,
                segment.opcode() == Rdmap.IMMEDIATE_SOLICITED);
        writeBytes = 0;
    }

    private void onAtomicResponse(DdpSegment segment, MemorySegment in, int at) throws ProtocolViolation {
        WorkRequest atomic = requests.oldest();
        if (atomic == null || atomic.opcode() == Opcode.READ) {
            throw segment.violates(TerminateCode.NO_BUFFER, "the peer answered an atomic that was not made");
        }
        if (in.get(Fpdu.INT, at + Rdmap.AtomicResponse.ID) != requests.oldestMsn()) {
            throw segment.violates(
                    TerminateCode.STREAM_BROKEN, "the peer answered an atomic under the wrong identifier");
        }
        long value = in.get(Fpdu.LONG, at + Rdmap.AtomicResponse.VALUE);
        if (atomic.isRevoked(0)) {
            throw LocalError.revoked(atomic);
        }
        atomic.memory(0).set(ValueLayout.JAVA_LONG_UNALIGNED, atomic.offset(0), value);
        requests.onAnswered();
    }
}
