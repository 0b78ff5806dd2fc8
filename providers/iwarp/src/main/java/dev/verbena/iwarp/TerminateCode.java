package dev.verbena.iwarp;

import static dev.verbena.Reason.ACCESS_VIOLATION;
import static dev.verbena.Reason.PROTOCOL_ERROR;

import dev.verbena.Reason;
import dev.verbena.soft.SoftGrant;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The errors that a Terminate can name (RFC 5040, 4.8; RFC 5041, 7.2; RFC 5044, 8; RFC 6581, 8). */
enum TerminateCode {
    RDMAP_LOCAL(0x0000, Reason.CONNECTION_LOST, "it failed locally"),
    SOURCE_KEY(0x0100, ACCESS_VIOLATION, "the key is unknown or revoked"),
    SOURCE_BOUNDS(0x0101, ACCESS_VIOLATION, "the range is outside the grant"),
    SOURCE_RIGHTS(0x0102, ACCESS_VIOLATION, "the grant does not allow this access"),
    SOURCE_STREAM(0x0103, ACCESS_VIOLATION, "the key is not for this connection"),
    SOURCE_WRAP(0x0104, ACCESS_VIOLATION, "the range wraps around"),
    INVALIDATE_FOREIGN(0x0109, ACCESS_VIOLATION, "the key to invalidate is not this connection's own"),
    PROTECTION_OTHER(0x01FF, ACCESS_VIOLATION, "a protection error"),
    RDMAP_VERSION(0x0205, PROTOCOL_ERROR, "wrong RDMAP version"),
    OPCODE(0x0206, PROTOCOL_ERROR, "unexpected opcode, as when a peer lacks immediate data and atomics"),
    STREAM_BROKEN(0x0207, PROTOCOL_ERROR, "the request cannot be carried out"),
    DEVICE_BROKEN(0x0208, Reason.CONNECTION_LOST, "its device failed"),
    INVALIDATE_UNKNOWN(0x0209, ACCESS_VIOLATION, "the key cannot be invalidated"),
    OPERATION_OTHER(0x02FF, PROTOCOL_ERROR, "an operation error"),
    DDP_LOCAL(0x1000, Reason.CONNECTION_LOST, "it failed locally"),
    SINK_KEY(0x1100, ACCESS_VIOLATION, "the key is unknown, revoked, or not for writing"),
    SINK_BOUNDS(0x1101, ACCESS_VIOLATION, "the range is outside the grant"),
    SINK_STREAM(0x1102, ACCESS_VIOLATION, "the key is not for this connection"),
    SINK_WRAP(0x1103, ACCESS_VIOLATION, "the range wraps around"),
    TAGGED_VERSION(0x1104, PROTOCOL_ERROR, "wrong DDP version"),
    QUEUE(0x1201, PROTOCOL_ERROR, "wrong queue number"),
    NO_BUFFER(0x1202, Reason.RECEIVER_NOT_READY, "no receive was posted, or (on Linux) it was too short"),
    MSN(0x1203, PROTOCOL_ERROR, "wrong message sequence number"),
    MESSAGE_OFFSET(0x1204, PROTOCOL_ERROR, "wrong message offset"),
    TOO_LONG(0x1205, Reason.MESSAGE_TOO_LONG, "the message is longer than the receive"),
    UNTAGGED_VERSION(0x1206, PROTOCOL_ERROR, "wrong DDP version"),
    TCP_LOST(0x2001, Reason.CONNECTION_LOST, "the TCP connection was lost"),
    CRC(0x2002, PROTOCOL_ERROR, "wrong CRC"),
    FRAMING(0x2003, PROTOCOL_ERROR, "wrong FPDU length"),
    START_UP(0x2004, PROTOCOL_ERROR, "invalid MPA frame"),
    MPA_LOCAL(0x2005, Reason.CONNECTION_LOST, "it failed locally"),
    INSUFFICIENT_IRD(0x2006, PROTOCOL_ERROR, "it cannot serve so many Reads at once"),
    NO_MATCHING_RTR(0x2007, PROTOCOL_ERROR, "no ready-to-receive message suits both sides");

    /** Four bits of layer, four of type, and eight of code. */
    final int number;

    final Reason reason;
    final String text;

    TerminateCode(int number, Reason reason, String text) {
        this.number = number;
        this.reason = reason;
        this.text = text;
    }

    static @Nullable TerminateCode of(int number) {
        return Arrays.stream(values())
                // Any code goes with a local failure (RFC 5040, 4.8).
                .filter(fault -> fault.number == (number <= 0xFF ? 0 : number))
                .findFirst()
                .orElse(null);
    }

    /** Returns the code for a refused Write. DDP has no code for an access rights violation, and reports an invalid STag. */
    static TerminateCode ofSink(SoftGrant.Denial denial) {
        return switch (denial) {
            case UNKNOWN_KEY, NO_RIGHT -> SINK_KEY;
            case OTHER_CONNECTION -> SINK_STREAM;
            case ADDRESS_WRAP -> SINK_WRAP;
            case OUT_OF_BOUNDS -> SINK_BOUNDS;
        };
    }

    /** Returns the code for a refused Read or atomic. */
    static TerminateCode ofSource(SoftGrant.Denial denial) {
        return switch (denial) {
            case UNKNOWN_KEY -> SOURCE_KEY;
            case NO_RIGHT -> SOURCE_RIGHTS;
            case OTHER_CONNECTION -> SOURCE_STREAM;
            case ADDRESS_WRAP -> SOURCE_WRAP;
            case OUT_OF_BOUNDS -> SOURCE_BOUNDS;
        };
    }

    static String format(int number) {
        return "Terminate " + (number >>> 12) + '/' + ((number >>> 8) & 0xF) + '/' + (number & 0xFF);
    }
}
