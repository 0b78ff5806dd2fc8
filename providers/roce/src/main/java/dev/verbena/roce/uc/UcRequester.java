package dev.verbena.roce.uc;

import dev.verbena.Opcode;
import dev.verbena.Status;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.port.PacketWriter;
import dev.verbena.roce.port.RoceQueuePair;
import dev.verbena.roce.port.TransmitScheduler;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.LocalError;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** The requester of a UC queue pair: segments each work request into packets, and completes it once the last is built. */
final class UcRequester {
    private final RoceQueuePair queuePair;
    private final PacketWriter packetWriter;
    private final ConnectionPath path;
    private final Cursor cursor = new Cursor();

    /** Null if the peer is on another host. */
    private final @Nullable CreditWindow window;

    long nextPsn;

    /** How much of the oldest work request is sent. */
    private long offset;

    UcRequester(RoceQueuePair queuePair, ConnectionPath path, int psn, boolean isPeerLocal) {
        this.queuePair = queuePair;
        this.packetWriter = queuePair.shard.packetWriter;
        this.path = path;
        nextPsn = psn;
        window = !isPeerLocal
                ? null
                : new CreditWindow(
                        queuePair.worker(),
                        queuePair.device.port.receiveRoom(),
                        path.mtu(),
                        psn,
                        () -> queuePair.shard.transmitScheduler.sendNow(queuePair));
    }

    /** Builds at most one burst of packets. Returns whether more are ready. */
    boolean send() {
        int budget = TransmitScheduler.BURST_BYTES;
        for (long published = queuePair.sends().published(); queuePair.sendsCompleted() < published; ) {
            WorkRequest request = queuePair.sends().at(queuePair.sendsCompleted());
            LocalError.checkSend(request);
            if (request.opcode() != Opcode.NOP) {
                cursor.seek(request, offset);
                do {
                    if (budget <= 0 || (window != null && !window.admits(nextPsn))) {
                        return budget <= 0;
                    }
                    budget -= sendPacket(request);
                } while (offset < request.length());
                offset = 0;
            }
            queuePair.completeSend(Status.SUCCESS);
        }
        return false;
    }

    private int sendPacket(WorkRequest request) {
        int payload = (int) Math.min(path.mtu(), request.length() - offset);
        BthOpcode opcode = BthOpcode.of(request.opcode(), offset == 0, offset + payload == request.length());
        packetWriter
                .putHeaders(opcode, path.destQpn(), nextPsn, payload, request)
                .put(cursor, payload)
                .setUc();
        if (window != null && window.asksForCredit(nextPsn)) {
            packetWriter.setAckReq();
        }
        nextPsn++;
        offset += payload;
        return queuePair.emit(path.address());
    }

    boolean takesCredits() {
        return window != null;
    }

    void onCredit(Packet ack) {
        if (window != null) {
            window.onCredit(ack, nextPsn);
        }
    }

    void stop() {
        if (window != null) {
            window.stop();
        }
    }
}
