package dev.verbena.roce.rc;

import dev.verbena.Opcode;
import dev.verbena.Status;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.port.PacketWriter;
import dev.verbena.roce.port.TransmitScheduler;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.LocalError;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/**
 * Segments the work requests of the send queue into request packets. Each PSN follows from the lengths of the work requests,
 * so a retransmission needs no record of what was sent.
 */
final class RequestPacketizer {
    /** No window limits Read responses, so a long Read is split into requests whose responses fit the socket's buffer. */
    static final int MAX_READ_PACKETS = 128;

    private static final int ACK_REQ_INTERVAL = 16;

    private final RcQueuePair queuePair;
    private final PacketWriter packetWriter;
    private final WorkQueue sends;
    private final ConnectionPath path;
    private final CongestionWindow window;
    private final int initiatorDepth;
    private final int readPackets;
    private final Cursor cursor = new Cursor();

    /** The work request that the next packet belongs to, and its first PSN. */
    private long sequence;

    private long firstPsn;
    long nextPsn;
    private int readsInFlight;

    RequestPacketizer(RcQueuePair queuePair, ConnectionPath path, CongestionWindow window, int initiatorDepth) {
        this.queuePair = queuePair;
        this.packetWriter = queuePair.shard.packetWriter;
        this.sends = queuePair.sends();
        this.path = path;
        this.window = window;
        this.initiatorDepth = initiatorDepth;
        readPackets = Math.clamp(window.roomFor(path.mtu()) / 2, 1, MAX_READ_PACKETS);
    }

    /** Resumes at a PSN within the oldest work request, with nothing in flight. */
    void restart(long oldestFirstPsn, long psn) {
        sequence = queuePair.sendsCompleted();
        firstPsn = oldestFirstPsn;
        nextPsn = psn;
        readsInFlight = 0;
    }

    /** Notes a Read or atomic response. {@code index} is its position among the responses to its work request. */
    void onResponse(long psn, long index, boolean last) {
        if (psn < nextPsn && (last || (index + 1) % readPackets == 0)) {
            readsInFlight--;
        }
    }

    /**
     * Builds what the window allows, up to a burst. Returns whether the burst's size stopped it.
     *
     * @throws LocalError if the oldest work request fails
     */
    boolean send(long unackedPsn) {
        // The requester completes the no-ops that an ACK passes, even while this has gone back to them.
        sequence = Math.max(sequence, queuePair.sendsCompleted());
        completeNops();
        int budget = TransmitScheduler.BURST_BYTES;
        for (long published = sends.published(); sequence < published; ) {
            WorkRequest request = sends.at(sequence);
            if (readsInFlight > 0 && nextPsn == firstPsn && (request.isFenced() || isEmptyAccess(request))) {
                return false;
            }
            if (LocalError.mustFail(request)) {
                return failOrWait(LocalError.of(request));
            }
            if (request.opcode() == Opcode.NOP) {
                sequence++;
                completeNops();
                continue;
            }
            long endPsn = firstPsn + Packet.psnCount(request.length(), path.mtu());
            try {
                budget = request.opcode().isReadOrAtomic()
                        ? buildReadOrAtomic(request, endPsn, unackedPsn, budget)
                        : buildSendOrWrite(request, endPsn, unackedPsn, budget);
            } catch (LocalError error) {
                return failOrWait(error);
            }
            if (nextPsn < endPsn) {
                return budget <= 0;
            }
            sequence++;
            firstPsn = endPsn;
        }
        return false;
    }

    /** Earlier work requests complete first. Each response brings the packetizer back here. */
    private boolean failOrWait(LocalError error) {
        if (sequence == queuePair.sendsCompleted()) {
            queuePair.fail(error.failure, error.request, error.status);
        }
        return false;
    }

    /** Completes the no-ops that this has passed, once nothing is outstanding before them. They have no PSN. */
    private void completeNops() {
        while (queuePair.sendsCompleted() < sequence
                && sends.at(queuePair.sendsCompleted()).opcode() == Opcode.NOP) {
            queuePair.completeSend(Status.SUCCESS);
        }
    }

    /** Once rxe has executed a zero-length Read or Write, it fails to repeat an earlier Read. */
    private static boolean isEmptyAccess(WorkRequest request) {
        return request.length() == 0
                && (request.opcode() == Opcode.READ
                        || request.opcode() == Opcode.WRITE
                        || request.opcode() == Opcode.WRITE_WITH_IMMEDIATE);
    }

    /** Returns what is left of the budget. */
    private int buildSendOrWrite(WorkRequest request, long endPsn, long unackedPsn, int budget) {
        int mtu = path.mtu();
        long length = request.length();
        long windowEnd = unackedPsn + window.limit((int) Math.min(length, mtu));
        long offset = (nextPsn - firstPsn) * mtu;
        cursor.seek(request, offset);
        for (; nextPsn < endPsn && nextPsn < windowEnd && budget > 0; nextPsn++, offset += mtu) {
            int payload = (int) Math.min(mtu, length - offset);
            BthOpcode opcode = BthOpcode.of(request.opcode(), offset == 0, nextPsn + 1 == endPsn);
            packetWriter.putHeaders(opcode, path.destQpn(), nextPsn, payload, request);
            if (opcode.isLast || nextPsn + 1 == windowEnd || nextPsn % ACK_REQ_INTERVAL == 0) {
                packetWriter.setAckReq();
            }
            packetWriter.put(cursor, payload);
            budget -= queuePair.emit(path.address());
        }
        return budget;
    }

    private int buildReadOrAtomic(WorkRequest request, long endPsn, long unackedPsn, int budget) {
        int mtu = path.mtu();
        int limit = window.limit((int) Math.min(request.length(), mtu));
        while (nextPsn < endPsn && readsInFlight < initiatorDepth && budget > 0) {
            // A Read is always split at the same PSNs, because a responder repeats only what lies within one earlier
            // request.
            long index = nextPsn - firstPsn;
            long packets = Math.min(readPackets - index % readPackets, endPsn - nextPsn);
            if (nextPsn > unackedPsn && nextPsn + packets > unackedPsn + limit) {
                break;
            }
            if (request.opcode() == Opcode.READ) {
                long offset = index * mtu;
                packetWriter
                        .putBth(BthOpcode.READ, path.destQpn(), nextPsn, 0)
                        .putReth(
                                request.remoteAddress() + offset,
                                request.remoteKey(),
                                Math.min(packets * mtu, request.length() - offset));
            } else {
                boolean swaps = request.opcode() == Opcode.COMPARE_AND_SWAP;
                BthOpcode opcode = swaps ? BthOpcode.COMPARE_AND_SWAP : BthOpcode.FETCH_AND_ADD;
                packetWriter
                        .putBth(opcode, path.destQpn(), nextPsn, 0)
                        .putLong(request.remoteAddress())
                        .putInt(request.remoteKey())
                        .putLong(request.operand())
                        .putLong(swaps ? request.expected() : 0);
            }
            packetWriter.setAckReq();
            budget -= queuePair.emit(path.address());
            nextPsn += packets;
            readsInFlight++;
        }
        return budget;
    }
}
