package dev.verbena.iwarp;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The body of a Terminate message (RFC 5040, 4.8).
 *
 * <pre>
 * 0 layer, type   1 code   2 flags M, D, R   4 segment length   6 DDP header   then a Read Request
 * </pre>
 *
 * @param number as {@link TerminateCode#number}
 * @param quoted all from the segment length on
 */
@SuppressWarnings("ArrayRecordComponent")
record Terminate(int number, byte[] quoted) {
    private static final int CONTROL_BYTES = 4;
    private static final int HAS_LENGTH = 0x80;
    private static final int HAS_DDP_HEADER = 0x40;
    private static final int HAS_READ_REQUEST = 0x20;

    /** On little-endian hosts, Linux's siw swaps layer and type, and puts M, D and R in the low bits. */
    private static final int SIW_FLAGS = 0x07;

    private static final int SIW_HAS_DDP_HEADER = 0x02;

    private static final String CRC_ADVICE =
            "; either the link damages data, or the peer is Linux's siw, which can report this"
                    + " falsely when TCP splits an FPDU. For siw on a link that you trust, set iwarp.crc=false";

    static Terminate of(ProtocolViolation violation) {
        return new Terminate(violation.fault.number, violation.quoted);
    }

    /** Decodes leniently, since a malformed Terminate cannot be answered with another. */
    static Terminate decode(byte[] body) {
        byte[] control = Arrays.copyOf(body, CONTROL_BYTES);
        int number = (control[0] & 0xFF) << 8 | (control[1] & 0xFF);
        int swapped = (number & 0x0F00) << 4 | (number & 0xF000) >>> 4 | (number & 0xFF);
        int flags = control[2] & 0xFF;
        boolean fromSiw = (flags & (HAS_LENGTH | HAS_DDP_HEADER | HAS_READ_REQUEST)) == 0
                && TerminateCode.of(swapped) != null
                && ((flags & SIW_FLAGS) != 0 || TerminateCode.of(number) == null);
        boolean quotes = (flags & (fromSiw ? SIW_HAS_DDP_HEADER : HAS_DDP_HEADER)) != 0 && body.length > CONTROL_BYTES;
        return new Terminate(
                fromSiw ? swapped : number,
                quotes ? Arrays.copyOfRange(body, CONTROL_BYTES, body.length) : new byte[0]);
    }

    /** Returns the whole FPDU. */
    byte[] toFpdu(boolean withCrc) {
        int payload = CONTROL_BYTES + quoted.length;
        byte[] fpdu = new byte[Fpdu.UNTAGGED_HEADER + payload + Fpdu.trailerAfter(payload)];
        MemorySegment out = MemorySegment.ofArray(fpdu);
        Fpdu.writeUntagged(out, 0, Rdmap.TERMINATE, true, payload, 0, 1, 0);
        int flags = (quoted.length > 0 ? HAS_LENGTH | HAS_DDP_HEADER : 0)
                | (quoted.length > Fpdu.UNTAGGED_HEADER ? HAS_READ_REQUEST : 0);
        out.set(Fpdu.INT, Fpdu.UNTAGGED_HEADER, number << 16 | flags << 8);
        System.arraycopy(quoted, 0, fpdu, Fpdu.UNTAGGED_HEADER + CONTROL_BYTES, quoted.length);
        if (withCrc) {
            CRC32C crc = new CRC32C();
            crc.update(fpdu, 0, fpdu.length - Fpdu.CRC_BYTES);
            out.set(Fpdu.CRC, (long) fpdu.length - Fpdu.CRC_BYTES, (int) crc.getValue());
        }
        return fpdu;
    }

    /** Returns the DDP header that the Terminate quotes, if it has one. */
    @Nullable
    DdpSegment segment() {
        if (quoted.length < Fpdu.TAGGED_HEADER) {
            return null;
        }
        MemorySegment in = MemorySegment.ofArray(Arrays.copyOf(quoted, Fpdu.UNTAGGED_HEADER));
        DdpSegment segment = new DdpSegment();
        segment.readStart(in, 0);
        segment.readRest(in, 0);
        return segment;
    }

    /** siw's "unexpected opcode" has the very bytes of "insufficient IRD", which only ever answers an MPA Reply. */
    Terminate afterOurRequests() {
        return number == TerminateCode.INSUFFICIENT_IRD.number
                ? new Terminate(TerminateCode.OPCODE.number, quoted)
                : this;
    }

    /** Returns the MSN of a quoted request. siw puts a Read's size in its place, but quotes the STag that follows from it. */
    int msnOf(DdpSegment request, int near) {
        return quoted.length >= Fpdu.UNTAGGED_HEADER + Integer.BYTES && request.opcode() == Rdmap.READ_REQUEST
                ? OutboundReadQueue.msnOfSink(MemorySegment.ofArray(quoted).get(Fpdu.INT, Fpdu.UNTAGGED_HEADER), near)
                : request.msn();
    }

    Reason reason() {
        TerminateCode fault = TerminateCode.of(number);
        // The buffers of the other queues belong to RDMAP, so their errors do not concern posted receives.
        return fault == null || isAboutOwnBuffer() ? Reason.PROTOCOL_ERROR : fault.reason;
    }

    private boolean isAboutOwnBuffer() {
        DdpSegment segment = segment();
        return (number == TerminateCode.NO_BUFFER.number || number == TerminateCode.TOO_LONG.number)
                && segment != null
                && !segment.isTagged()
                && (segment.queue() != Rdmap.SEND_QUEUE
                        || (number == TerminateCode.TOO_LONG.number && !segment.carriesData()));
    }

    /** Returns the completion status for the work request that caused this Terminate. */
    Status status() {
        return switch (reason()) {
            case ACCESS_VIOLATION -> Status.REMOTE_ACCESS_ERROR;
            case RECEIVER_NOT_READY -> Status.RECEIVER_NOT_READY;
            case MESSAGE_TOO_LONG, PROTOCOL_ERROR -> Status.REMOTE_INVALID_REQUEST;
            default -> Status.REMOTE_OPERATION_ERROR;
        };
    }

    Failure failure() {
        TerminateCode fault = TerminateCode.of(number);
        String text = fault == null
                ? "an unknown error"
                : isAboutOwnBuffer() ? "too many Reads at once, or a malformed one" : fault.text;
        return new Failure(
                reason(),
                "the peer ended the connection: " + text + " (" + TerminateCode.format(number) + ')'
                        + (fault == TerminateCode.CRC ? CRC_ADVICE : ""));
    }
}
