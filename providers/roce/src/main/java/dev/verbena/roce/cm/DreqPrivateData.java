package dev.verbena.roce.cm;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.roce.wire.Packet;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The private data of Verbena's DREQ, which other peers ignore. A bare DREQ cannot tell a failure from an orderly end, nor make
 * up for a last ACK that was lost.
 *
 * <pre>
 * 0 "VRBN"   4 cause   5 the PSN that the sender expects next
 * </pre>
 */
record DreqPrivateData(Reason reason, int expectedPsn) {
    /** Indexed by the cause code. Any other code or reason counts as CONNECTION_LOST. */
    private static final List<Reason> CAUSES = List.of(
            Reason.DISCONNECTED,
            Reason.CONNECTION_LOST,
            Reason.ACCESS_VIOLATION,
            Reason.RECEIVER_NOT_READY,
            Reason.MESSAGE_TOO_LONG,
            Reason.PROTOCOL_ERROR);

    static @Nullable DreqPrivateData parse(byte[] privateData) {
        ByteBuffer in = ByteBuffer.wrap(privateData);
        if (in.getInt() != Mad.VERBENA_MAGIC) {
            return null;
        }
        int word = in.getInt();
        int cause = word >>> 24;
        return new DreqPrivateData(
                cause < CAUSES.size() ? CAUSES.get(cause) : Reason.CONNECTION_LOST, word & Packet.MASK_24);
    }

    byte[] toBytes() {
        int cause = CAUSES.indexOf(CAUSES.contains(reason) ? reason : Reason.CONNECTION_LOST);
        return ByteBuffer.allocate(Long.BYTES)
                .putInt(Mad.VERBENA_MAGIC)
                .putInt(cause << 24 | (expectedPsn & Packet.MASK_24))
                .array();
    }

    /** Returns what a DREQ with such a reason means to its receiver. */
    static Failure toFailure(Reason reason) {
        return new Failure(
                reason,
                switch (reason) {
                    case DISCONNECTED -> "the peer disconnected";
                    case ACCESS_VIOLATION -> "the peer ended the connection over a wrong key, range or access right";
                    case RECEIVER_NOT_READY -> "the peer gave up a Send, because no receive was posted here";
                    case MESSAGE_TOO_LONG ->
                        "the peer ended the connection over a Send that was longer than its receive";
                    case PROTOCOL_ERROR -> "the peer ended the connection over an invalid packet";
                    default -> "the peer aborted the connection";
                });
    }
}
