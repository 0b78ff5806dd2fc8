package dev.verbena.roce.wire;

import dev.verbena.Opcode;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The RC and UD opcodes of the base transport header (BTH), and the extension headers that follow it for each. UC has the first
 * twelve, with the bit {@link #UC}. WRITE and READ
 * are the specification's RDMA WRITE and RDMA READ Request, and ATOMIC_RESPONSE is its ATOMIC Acknowledge. Error messages show
 * these names.
 */
public enum BthOpcode {
    SEND_FIRST(0x00, Kind.SEND, Position.FIRST, LastHeader.NONE),
    SEND_MIDDLE(0x01, Kind.SEND, Position.MIDDLE, LastHeader.NONE),
    SEND_LAST(0x02, Kind.SEND, Position.LAST, LastHeader.NONE),
    SEND_LAST_WITH_IMMEDIATE(0x03, Kind.SEND, Position.LAST, LastHeader.IMM_DT),
    SEND_ONLY(0x04, Kind.SEND, Position.ONLY, LastHeader.NONE),
    SEND_ONLY_WITH_IMMEDIATE(0x05, Kind.SEND, Position.ONLY, LastHeader.IMM_DT),
    WRITE_FIRST(0x06, Kind.WRITE, Position.FIRST, LastHeader.NONE),
    WRITE_MIDDLE(0x07, Kind.WRITE, Position.MIDDLE, LastHeader.NONE),
    WRITE_LAST(0x08, Kind.WRITE, Position.LAST, LastHeader.NONE),
    WRITE_LAST_WITH_IMMEDIATE(0x09, Kind.WRITE, Position.LAST, LastHeader.IMM_DT),
    WRITE_ONLY(0x0A, Kind.WRITE, Position.ONLY, LastHeader.NONE),
    WRITE_ONLY_WITH_IMMEDIATE(0x0B, Kind.WRITE, Position.ONLY, LastHeader.IMM_DT),
    READ(0x0C, Kind.READ, Position.ONLY, LastHeader.NONE),
    READ_RESPONSE_FIRST(0x0D, Kind.READ_RESPONSE, Position.FIRST, LastHeader.NONE),
    READ_RESPONSE_MIDDLE(0x0E, Kind.READ_RESPONSE, Position.MIDDLE, LastHeader.NONE),
    READ_RESPONSE_LAST(0x0F, Kind.READ_RESPONSE, Position.LAST, LastHeader.NONE),
    READ_RESPONSE_ONLY(0x10, Kind.READ_RESPONSE, Position.ONLY, LastHeader.NONE),
    ACKNOWLEDGE(0x11, Kind.ACKNOWLEDGE, Position.ONLY, LastHeader.NONE),
    ATOMIC_RESPONSE(0x12, Kind.ATOMIC_RESPONSE, Position.ONLY, LastHeader.NONE),
    COMPARE_AND_SWAP(0x13, Kind.ATOMIC, Position.ONLY, LastHeader.NONE),
    FETCH_AND_ADD(0x14, Kind.ATOMIC, Position.ONLY, LastHeader.NONE),
    SEND_LAST_WITH_INVALIDATE(0x16, Kind.SEND, Position.LAST, LastHeader.IETH),
    SEND_ONLY_WITH_INVALIDATE(0x17, Kind.SEND, Position.ONLY, LastHeader.IETH),
    /** Stands for every other RC request, such as a Flush or an Atomic Write. */
    UNSUPPORTED(0x15, Kind.UNSUPPORTED, Position.ONLY, LastHeader.NONE),
    UD_SEND_ONLY(0x64, Kind.UD_SEND, Position.ONLY, LastHeader.NONE),
    UD_SEND_ONLY_WITH_IMMEDIATE(0x65, Kind.UD_SEND, Position.ONLY, LastHeader.IMM_DT);

    /** Turns the code of an RC Send or Write into UC's. */
    public static final int UC = 0x20;

    private static final int RETH_BYTES = 16;
    private static final int ATOMIC_ETH_BYTES = 28;
    private static final int AETH_BYTES = 4;
    private static final int DETH_BYTES = 8;
    private static final @Nullable BthOpcode[] BY_CODE = new BthOpcode[256];

    static {
        Arrays.fill(BY_CODE, 0, 0x20, UNSUPPORTED);
        for (BthOpcode opcode : values()) {
            BY_CODE[opcode.code] = opcode;
        }
        System.arraycopy(BY_CODE, 0, BY_CODE, UC, READ.code);
    }

    public final int code;
    public final Kind kind;
    public final LastHeader lastHeader;
    public final boolean isFirst;
    public final boolean isLast;

    /** The length of the BTH and all extension headers. */
    public final int headerBytes;

    BthOpcode(int code, Kind kind, Position position, LastHeader lastHeader) {
        this.code = code;
        this.kind = kind;
        this.lastHeader = lastHeader;
        isFirst = position == Position.FIRST || position == Position.ONLY;
        isLast = position == Position.LAST || position == Position.ONLY;
        int extension = switch (kind) {
            case SEND, UNSUPPORTED -> 0;
            case WRITE -> isFirst ? RETH_BYTES : 0;
            case READ -> RETH_BYTES;
            case ATOMIC -> ATOMIC_ETH_BYTES;
            case READ_RESPONSE -> isFirst || isLast ? AETH_BYTES : 0;
            case ACKNOWLEDGE -> AETH_BYTES;
            case ATOMIC_RESPONSE -> AETH_BYTES + Long.BYTES;
            case UD_SEND -> DETH_BYTES;
        };
        headerBytes = Packet.BTH_BYTES + extension + (lastHeader == LastHeader.NONE ? 0 : Integer.BYTES);
    }

    static @Nullable BthOpcode of(byte code) {
        return BY_CODE[Byte.toUnsignedInt(code)];
    }

    /** Returns the opcode for one packet of a Send or Write. */
    public static BthOpcode of(Opcode request, boolean first, boolean last) {
        return switch (request) {
            case SEND -> pick(first, last, SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY);
            case SEND_WITH_IMMEDIATE ->
                pick(first, last, SEND_FIRST, SEND_MIDDLE, SEND_LAST_WITH_IMMEDIATE, SEND_ONLY_WITH_IMMEDIATE);
            case SEND_WITH_INVALIDATE ->
                pick(first, last, SEND_FIRST, SEND_MIDDLE, SEND_LAST_WITH_INVALIDATE, SEND_ONLY_WITH_INVALIDATE);
            case WRITE -> pick(first, last, WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY);
            case WRITE_WITH_IMMEDIATE ->
                pick(first, last, WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST_WITH_IMMEDIATE, WRITE_ONLY_WITH_IMMEDIATE);
            default -> throw new IllegalArgumentException(request + " carries no data to the peer");
        };
    }

    public static BthOpcode readResponse(boolean first, boolean last) {
        return pick(first, last, READ_RESPONSE_FIRST, READ_RESPONSE_MIDDLE, READ_RESPONSE_LAST, READ_RESPONSE_ONLY);
    }

    private static BthOpcode pick(
            boolean first, boolean last, BthOpcode start, BthOpcode middle, BthOpcode end, BthOpcode only) {
        return first ? (last ? only : start) : (last ? end : middle);
    }

    public boolean isResponse() {
        return kind == Kind.READ_RESPONSE || kind == Kind.ACKNOWLEDGE || kind == Kind.ATOMIC_RESPONSE;
    }

    public boolean hasPayload() {
        return kind == Kind.SEND
                || kind == Kind.WRITE
                || kind == Kind.READ_RESPONSE
                || kind == Kind.UD_SEND
                || kind == Kind.UNSUPPORTED;
    }

    public enum Kind {
        SEND,
        WRITE,
        READ,
        ATOMIC,
        READ_RESPONSE,
        ACKNOWLEDGE,
        ATOMIC_RESPONSE,
        UD_SEND,
        UNSUPPORTED
    }

    /** The header just before the payload, if any: immediate data (ImmDt), or the R_Key to invalidate (IETH). */
    public enum LastHeader {
        NONE,
        IMM_DT,
        IETH
    }

    private enum Position {
        FIRST,
        MIDDLE,
        LAST,
        ONLY
    }
}
