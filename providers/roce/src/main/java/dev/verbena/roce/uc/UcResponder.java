package dev.verbena.roce.uc;

import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.rc.AccessFlags;
import dev.verbena.roce.rc.PayloadPlacer;
import dev.verbena.roce.rc.ResponderException;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The responder of a UC queue pair. Any packet that begins a message sets the expected PSN anew. Whatever is wrong with a packet, the rest of its
 * message is dropped silently, and the queue pair goes on.
 */
final class UcResponder {
    private static final long NONE = Long.MIN_VALUE;

    final ConnectionPath path;
    final boolean isPeerLocal;

    private final RoceQueuePair queuePair;
    private final AccessFlags accessFlags;
    private final PayloadPlacer placer;

    long expectedPsn;

    /** The PSN of the latest packet that has asked for a {@linkplain CreditWindow credit}, until that is sent. */
    private long creditDue = NONE;

    UcResponder(RoceQueuePair queuePair, ConnectionPath path, int psn, AccessFlags accessFlags, boolean isPeerLocal) {
        this.queuePair = queuePair;
        this.path = path;
        this.accessFlags = accessFlags;
        this.isPeerLocal = isPeerLocal;
        placer = new PayloadPlacer(queuePair, path.mtu());
        expectedPsn = psn;
    }

    void onRequest(Packet packet) {
        long psn = packet.psnNear(expectedPsn);
        if (psn != expectedPsn || packet.opcode().isFirst) {
            placer.dropMessage();
        }
        expectedPsn = psn + 1;
        if (isPeerLocal && packet.ackReq()) {
            creditDue = psn;
            queuePair.shard.transmitScheduler.schedule(queuePair);
        }
        Counter dropped = place(packet);
        if (dropped != null) {
            placer.dropMessage();
            queuePair.count(dropped, 1);
        }
    }

    /** Returns why the packet is dropped, or null if it is placed. */
    private @Nullable Counter place(Packet packet) {
        if (!placer.isInSequence(packet.opcode())) {
            return Counter.DROPPED_OUT_OF_ORDER;
        }
        if (!accessFlags.permit(packet.opcode())) {
            return Counter.DROPPED_MISADDRESSED;
        }
        try {
            return placer.place(packet) ? null : Counter.DROPPED_NO_RECEIVE;
        } catch (ResponderException error) {
            return switch (error.failure.reason()) {
                case MESSAGE_TOO_LONG -> Counter.DROPPED_TOO_LONG;
                case ACCESS_VIOLATION -> Counter.DROPPED_MISADDRESSED;
                default -> Counter.DROPPED_MALFORMED;
            };
        }
    }

    void sendCredit() {
        if (creditDue != NONE) {
            queuePair
                    .shard
                    .packetWriter
                    .putBth(BthOpcode.ACKNOWLEDGE, path.destQpn(), creditDue, 0)
                    .putAeth(AethSyndrome.ACK, 0);
            queuePair.emit(path.address());
            creditDue = NONE;
        }
    }
}
