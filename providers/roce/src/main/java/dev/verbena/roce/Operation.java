package dev.verbena.roce;

import dev.verbena.Opcode;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The opcodes of the base transport header, and the headers that follow it in each. */
enum Operation {
    SEND_FIRST(0x00, Kind.SEND, Place.FIRST, Extra.NONE),
    SEND_MIDDLE(0x01, Kind.SEND, Place.MIDDLE, Extra.NONE),
    SEND_LAST(0x02, Kind.SEND, Place.LAST, Extra.NONE),
    SEND_LAST_WITH_IMMEDIATE(0x03, Kind.SEND, Place.LAST, Extra.IMMEDIATE),
    SEND_ONLY(0x04, Kind.SEND, Place.ONLY, Extra.NONE),
    SEND_ONLY_WITH_IMMEDIATE(0x05, Kind.SEND, Place.ONLY, Extra.IMMEDIATE),
    WRITE_FIRST(0x06, Kind.WRITE, Place.FIRST, Extra.NONE),
    WRITE_MIDDLE(0x07, Kind.WRITE, Place.MIDDLE, Extra.NONE),
    WRITE_LAST(0x08, Kind.WRITE, Place.LAST, Extra.NONE),
    WRITE_LAST_WITH_IMMEDIATE(0x09, Kind.WRITE, Place.LAST, Extra.IMMEDIATE),
    WRITE_ONLY(0x0A, Kind.WRITE, Place.ONLY, Extra.NONE),
    WRITE_ONLY_WITH_IMMEDIATE(0x0B, Kind.WRITE, Place.ONLY, Extra.IMMEDIATE),
    READ(0x0C, Kind.READ, Place.ONLY, Extra.NONE),
    READ_RESPONSE_FIRST(0x0D, Kind.READ_RESPONSE, Place.FIRST, Extra.NONE),
    READ_RESPONSE_MIDDLE(0x0E, Kind.READ_RESPONSE, Place.MIDDLE, Extra.NONE),
    READ_RESPONSE_LAST(0x0F, Kind.READ_RESPONSE, Place.LAST, Extra.NONE),
    READ_RESPONSE_ONLY(0x10, Kind.READ_RESPONSE, Place.ONLY, Extra.NONE),
    ACKNOWLEDGE(0x11, Kind.ACKNOWLEDGE, Place.ONLY, Extra.NONE),
    ATOMIC_RESPONSE(0x12, Kind.ATOMIC_RESPONSE, Place.ONLY, Extra.NONE),
    COMPARE_AND_SWAP(0x13, Kind.ATOMIC, Place.ONLY, Extra.NONE),
    FETCH_AND_ADD(0x14, Kind.ATOMIC, Place.ONLY, Extra.NONE),
    SEND_LAST_WITH_INVALIDATE(0x16, Kind.SEND, Place.LAST, Extra.INVALIDATE),
    SEND_ONLY_WITH_INVALIDATE(0x17, Kind.SEND, Place.ONLY, Extra.INVALIDATE),
    /** Stands for every other request on a connection, such as a Flush or an Atomic Write. */
    UNSUPPORTED(0x15, Kind.UNSUPPORTED, Place.ONLY, Extra.NONE),
    DATAGRAM(0x64, Kind.DATAGRAM, Place.ONLY, Extra.NONE),
    DATAGRAM_WITH_IMMEDIATE(0x65, Kind.DATAGRAM, Place.ONLY, Extra.IMMEDIATE);

    private static final int RETH = 16;
    private static final int ATOMIC_ETH = 28;
    private static final int AETH = 4;
    private static final int DETH = 8;
    private static final @Nullable Operation[] BY_CODE = new Operation[256];

    static {
        Arrays.fill(BY_CODE, 0, 0x20, UNSUPPORTED);
        for (Operation operation : values()) {
            BY_CODE[operation.code] = operation;
        }
    }

    final int code;
    final Kind kind;
    final Extra extra;
    final boolean starts;
    final boolean ends;

    /** All that comes before the payload. */
    final int headerBytes;

    Operation(int code, Kind kind, Place place, Extra extra) {
        this.code = code;
        this.kind = kind;
        this.extra = extra;
        starts = place == Place.FIRST || place == Place.ONLY;
        ends = place == Place.LAST || place == Place.ONLY;
        int extension = switch (kind) {
            case SEND, UNSUPPORTED -> 0;
            case WRITE -> starts ? RETH : 0;
            case READ -> RETH;
            case ATOMIC -> ATOMIC_ETH;
            case READ_RESPONSE -> starts || ends ? AETH : 0;
            case ACKNOWLEDGE -> AETH;
            case ATOMIC_RESPONSE -> AETH + Long.BYTES;
            case DATAGRAM -> DETH;
        };
        headerBytes = Packet.BTH + extension + (extra == Extra.NONE ? 0 : Integer.BYTES);
    }

    static @Nullable Operation of(byte code) {
        return BY_CODE[Byte.toUnsignedInt(code)];
    }

    /** Returns the opcode for one packet of a Send or Write. */
    static Operation of(Opcode request, boolean first, boolean last) {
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

    static Operation readResponse(boolean first, boolean last) {
        return pick(first, last, READ_RESPONSE_FIRST, READ_RESPONSE_MIDDLE, READ_RESPONSE_LAST, READ_RESPONSE_ONLY);
    }

    private static Operation pick(
            boolean first, boolean last, Operation start, Operation middle, Operation end, Operation only) {
        return first ? (last ? only : start) : (last ? end : middle);
    }

    boolean isResponse() {
        return kind == Kind.READ_RESPONSE || kind == Kind.ACKNOWLEDGE || kind == Kind.ATOMIC_RESPONSE;
    }

    boolean hasPayload() {
        return kind == Kind.SEND
                || kind == Kind.WRITE
                || kind == Kind.READ_RESPONSE
                || kind == Kind.DATAGRAM
                || kind == Kind.UNSUPPORTED;
    }

    enum Kind {
        SEND,
        WRITE,
        READ,
        ATOMIC,
        READ_RESPONSE,
        ACKNOWLEDGE,
        ATOMIC_RESPONSE,
        DATAGRAM,
        UNSUPPORTED
    }

    /** What the last header holds. */
    enum Extra {
        NONE,
        IMMEDIATE,
        INVALIDATE
    }

    private enum Place {
        FIRST,
        MIDDLE,
        LAST,
        ONLY
    }
}
