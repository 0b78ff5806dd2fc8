package dev.verbena.roce;

import dev.verbena.Opcode;
import dev.verbena.soft.Cursor;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/**
 * Cuts the send queue into packets. PSNs count up without wrapping, and follow from the requests' lengths, so going back needs
 * no record of what was sent.
 */
final class Requests {
    /** Responses come without any window, so a long Read is asked for in pieces that the socket holds. */
    static final int MAX_READ_PACKETS = 128;

    private static final int ACK_EVERY = 16;

    private final ReliableQueuePair queuePair;
    private final Emitter emitter;
    private final WorkQueue sends;
    private final Path path;
    private final Window window;
    private final int readDepth;
    private final int readPackets;
    private final Cursor cursor = new Cursor();

    /** The request that the next packet belongs to, and its first PSN. */
    private long sequence;

    private long firstPsn;
    private long next;
    private int readsInFlight;

    Requests(ReliableQueuePair queuePair, Path path, Window window, int readDepth) {
        this.queuePair = queuePair;
        this.emitter = queuePair.device.emitter;
        this.sends = queuePair.sends();
        this.path = path;
        this.window = window;
        this.readDepth = readDepth;
        readPackets = Math.clamp(window.roomFor(path.mtu()) / 2, 1, MAX_READ_PACKETS);
    }

    /** Returns the PSN of the next packet. */
    long next() {
        return next;
    }

    /** Goes on from a PSN of the oldest request, with nothing in flight. */
    void restart(long oldestFirstPsn, long psn) {
        sequence = queuePair.sendsCompleted();
        firstPsn = oldestFirstPsn;
        next = psn;
        readsInFlight = 0;
    }

    /** Notes the response with this place among those of its request. */
    void onResponse(long psn, long index, boolean last) {
        if (psn < next && (last || (index + 1) % readPackets == 0)) {
            readsInFlight--;
        }
    }

    /** Builds what the window allows, up to a burst. Returns whether the burst was the limit. */
    boolean send(long oldest) {
        int budget = Rota.BURST_BYTES;
        for (long published = sends.published(); sequence < published; ) {
            WorkRequest request = sends.at(sequence);
            if (readsInFlight > 0 && next == firstPsn && (request.isFenced() || isEmptyAccess(request))) {
                return false;
            }
            long end = firstPsn + Packet.countFor(request.length(), path.mtu());
            budget = request.opcode().isReadOrAtomic()
                    ? ask(request, end, oldest, budget)
                    : carry(request, end, oldest, budget);
            if (next < end) {
                return budget <= 0;
            }
            sequence++;
            firstPsn = end;
        }
        return false;
    }

    /** Once rxe has carried one of these out, it fails to repeat an earlier Read. */
    private static boolean isEmptyAccess(WorkRequest request) {
        return request.length() == 0
                && (request.opcode() == Opcode.READ
                        || request.opcode() == Opcode.WRITE
                        || request.opcode() == Opcode.WRITE_WITH_IMMEDIATE);
    }

    /** Returns what is left of the budget. */
    private int carry(WorkRequest request, long end, long oldest, int budget) {
        int mtu = path.mtu();
        long length = request.length();
        long windowEnd = oldest + window.limit((int) Math.min(length, mtu));
        long offset = (next - firstPsn) * mtu;
        cursor.seek(request, offset);
        for (; next < end && next < windowEnd && budget > 0; next++, offset += mtu) {
            int payload = (int) Math.min(mtu, length - offset);
            Operation operation = Operation.of(request.opcode(), offset == 0, next + 1 == end);
            emitter.start(operation, path.queuePair(), next, payload);
            if (operation.ends || next + 1 == windowEnd || next % ACK_EVERY == 0) {
                emitter.askForAck();
            }
            if (operation.ends && request.isSolicited()) {
                emitter.solicit();
            }
            if (operation.starts && operation.kind == Operation.Kind.WRITE) {
                emitter.putRange(request.remoteAddress(), request.remoteKey(), length);
            }
            if (operation.extra != Operation.Extra.NONE) {
                emitter.putInt(
                        operation.extra == Operation.Extra.IMMEDIATE ? request.immediate() : request.remoteKey());
            }
            emitter.put(cursor, payload);
            budget -= queuePair.emit(path.address());
        }
        return budget;
    }

    private int ask(WorkRequest request, long end, long oldest, int budget) {
        int mtu = path.mtu();
        int limit = window.limit((int) Math.min(request.length(), mtu));
        while (next < end && readsInFlight < readDepth && budget > 0) {
            // The pieces always end at the same places: a responder repeats only what lies within one earlier request.
            long index = next - firstPsn;
            long packets = Math.min(readPackets - index % readPackets, end - next);
            if (next > oldest && next + packets > oldest + limit) {
                break;
            }
            if (request.opcode() == Opcode.READ) {
                long offset = index * mtu;
                emitter.start(Operation.READ, path.queuePair(), next, 0)
                        .putRange(
                                request.remoteAddress() + offset,
                                request.remoteKey(),
                                Math.min(packets * mtu, request.length() - offset));
            } else {
                boolean swaps = request.opcode() == Opcode.COMPARE_AND_SWAP;
                emitter.start(swaps ? Operation.COMPARE_AND_SWAP : Operation.FETCH_AND_ADD, path.queuePair(), next, 0)
                        .putLong(request.remoteAddress())
                        .putInt(request.remoteKey())
                        .putLong(request.operand())
                        .putLong(swaps ? request.expected() : 0);
            }
            emitter.askForAck();
            budget -= queuePair.emit(path.address());
            next += packets;
            readsInFlight++;
        }
        return budget;
    }
}
