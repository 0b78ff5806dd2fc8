package dev.verbena.iwarp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.soft.Cursor;
import dev.verbena.soft.net.IoVector;
import java.lang.foreign.MemorySegment;

/**
 * Finds the FPDUs in the incoming bytes, however they are split, and hands them to the {@link DdpReceiver}.
 *
 * <p>Without CRC, a payload is placed as it comes, and a large one is read straight to its target. With CRC, nothing of
 * an FPDU is believed or placed until all of it is here and checked (RFC 5044, 6).
 */
final class Deframer {
    private static final int START_BYTES = 4;

    /** After a payload this large, the next is assumed to be large too, and bypasses the staging buffer. */
    private static final int BULK_FROM = 16 * 1024;

    /**
     * Enough for a trailer, a header, and a few small messages between two large ones. It also holds the second FPDU of a message of 64 KiB, which
     * then takes one read.
     */
    private static final int BULK_LOOK_AHEAD = 64 * 1024 - Fpdu.MAX_PAYLOAD + 256;

    private static final int READ_AHEAD = 64 * 1024;

    private final WorkerBuffers buffers;
    private final IoVector in;
    private final DdpReceiver receiver;
    private final boolean crc;
    private final DdpSegment segment = new DdpSegment();

    /** Bytes that were read but cannot be parsed yet. They move to a borrowed array only if this one is too short. */
    private final byte[] shortCarry = new byte[80];

    private byte[] carry = shortCarry;
    private int carried;
    private int payloadLeft;
    private int trailerLeft;
    private int direct;
    private boolean bulk;

    Deframer(WorkerBuffers buffers, DdpReceiver receiver, boolean crc) {
        this.buffers = buffers;
        this.in = buffers.in;
        this.receiver = receiver;
        this.crc = crc;
    }

    /** Takes the first few bytes of the stream, which were read before. */
    void startWith(byte[] bytes) {
        System.arraycopy(bytes, 0, carry, 0, bytes.length);
        carried = bytes.length;
    }

    /** Returns the header of the latest segment, for a Terminate. */
    byte[] quote() {
        return segment.toBytes();
    }

    boolean isBetweenFrames() {
        return carried == 0 && trailerLeft == 0;
    }

    /** Returns where the next read should go. */
    IoVector prepare() throws ProtocolViolation {
        in.clearAfter(carried);
        direct = 0;
        if (payloadLeft > 0) {
            Cursor target = receiver.target(segment);
            int step = (int) target.stepOf(payloadLeft);
            if (buffers.movesDirectly(target.memory(), step)) {
                in.refer(target.memory(), target.offset(), step);
                direct = step;
            }
        }
        in.stage(bytesToStage());
        return in;
    }

    private int bytesToStage() {
        if (bulk && (direct > 0 || payloadLeft < BULK_FROM)) {
            return (direct > 0 ? 0 : payloadLeft) + BULK_LOOK_AHEAD;
        }
        return direct == 0 && !isBetweenFrames() ? in.stagingLeft() : READ_AHEAD;
    }

    /** Takes the {@code count} bytes that a read put where {@link #prepare} said. */
    void onRead(int count) throws ProtocolViolation {
        int placed = Math.min(count, direct);
        if (placed > 0) {
            receiver.target(segment).advance(placed);
            payloadLeft -= placed;
        }
        if (count == placed) {
            return;
        }
        MemorySegment staging = in.staging();
        if (carried > 0) {
            MemorySegment.copy(carry, 0, staging, JAVA_BYTE, 0, carried);
        }
        int end = carried + count - placed;
        int at = 0;
        for (int used; at < end && receiver.terminate() == null && (used = parse(staging, at, end - at)) > 0; ) {
            at += used;
        }
        keep(staging, at, receiver.terminate() != null ? 0 : end - at);
    }

    /** Returns how many bytes were parsed, or 0 if more are needed. */
    private int parse(MemorySegment staging, int at, int available) throws ProtocolViolation {
        if (payloadLeft > 0) {
            int step = Math.min(payloadLeft, available);
            receiver.target(segment).put(staging, at, step);
            payloadLeft -= step;
            return step;
        }
        if (trailerLeft > 0) {
            int step = Math.min(trailerLeft, available);
            trailerLeft -= step;
            if (trailerLeft == 0) {
                receiver.endData(segment);
            }
            return step;
        }
        return available < START_BYTES ? 0 : parseHeader(staging, at, available);
    }

    private int parseHeader(MemorySegment staging, int at, int available) throws ProtocolViolation {
        segment.readStart(staging, at);
        int payload = segment.payload();
        if (payload < 0) {
            throw new ProtocolViolation(
                    TerminateCode.FRAMING, "the peer sent an FPDU that is too short for its header");
        }
        if (available < (crc || !segment.carriesData() ? segment.fpduBytes() : segment.headerBytes())) {
            return 0;
        }
        int covered = segment.fpduBytes() - Fpdu.CRC_BYTES;
        if (crc && buffers.crcOf(in, at, covered) != staging.get(Fpdu.CRC, (long) at + covered)) {
            throw new ProtocolViolation(TerminateCode.CRC, "an FPDU from the peer has a wrong CRC");
        }
        segment.readRest(staging, at);
        if (!segment.carriesData()) {
            receiver.onBody(segment, staging, at + segment.headerBytes());
            return segment.fpduBytes();
        }
        receiver.beginData(segment);
        payloadLeft = payload;
        trailerLeft = Fpdu.trailerAfter(payload);
        // The short last segment of a large message does not predict the size of the next payload.
        bulk = !crc
                && buffers.movesDirectly(staging, BULK_FROM)
                && (payload >= BULK_FROM || (bulk && receiver.isInMessage()));
        return segment.headerBytes();
    }

    private void keep(MemorySegment staging, int at, int bytes) {
        if (bytes <= shortCarry.length) {
            release();
        } else if (carry.length < bytes) {
            carry = buffers.borrow();
        }
        carried = bytes;
        if (bytes > 0) {
            MemorySegment.copy(staging, JAVA_BYTE, at, carry, 0, bytes);
        }
    }

    /** Returns the borrowed array, if any, to the device's pool. */
    void release() {
        if (carry.length > shortCarry.length) {
            buffers.release(carry);
            carry = shortCarry;
        }
        carried = 0;
    }
}
