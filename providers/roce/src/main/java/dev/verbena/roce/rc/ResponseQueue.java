package dev.verbena.roce.rc;

import dev.verbena.Access;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.port.PacketWriter;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.TransmitScheduler;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftGrant;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** The responder resources: the responses to RDMA Reads and atomics that are still to be sent, in PSN order. */
final class ResponseQueue {
    private final RcQueuePair queuePair;
    private final PacketWriter packetWriter;
    private final ConnectionPath path;
    private final ReadResponsePacer pacer;
    private final AtomicExecutor atomics = new AtomicExecutor();
    private final ArrayDeque<Response> pending = new ArrayDeque<>(0);
    private final ArrayDeque<Response> spare = new ArrayDeque<>(0);

    ResponseQueue(RcQueuePair queuePair, ConnectionPath path) {
        this.queuePair = queuePair;
        this.packetWriter = queuePair.shard.packetWriter;
        this.path = path;
        pacer = new ReadResponsePacer(queuePair.worker(), () -> queuePair.shard.transmitScheduler.sendNow(queuePair));
    }

    boolean isEmpty() {
        return pending.isEmpty();
    }

    long nextPsn() {
        return pending.getFirst().psn;
    }

    /** Takes a new request, and returns how many PSNs it uses. */
    long add(Packet request, long psn, int msn) throws ResponderException {
        if (!makeRoom()) {
            throw ResponderException.invalidRequest(
                    "the peer has more than " + PortDevice.MAX_READ_DEPTH + " Reads in flight");
        }
        if (request.opcode() != BthOpcode.READ) {
            long original = atomics.execute(queuePair, request, psn);
            queue(psn, msn, false).setAtomic(original);
            queuePair.count(Counter.SERVED_ATOMICS, 1);
            return 1;
        }
        long length = request.dmaLength();
        if (length > PortDevice.MAX_MESSAGE) {
            throw ResponderException.invalidRequest(
                    "the peer asked to read " + length + " bytes, which is more than a message holds");
        }
        queueRead(request, grantFor(request), psn, msn, false);
        queuePair.count(Counter.SERVED_READS, 1);
        queuePair.count(Counter.SERVED_READ_BYTES, length);
        return Packet.psnCount(length, path.mtu());
    }

    /** Answers a duplicate request. A Read is executed again, and an atomic gets its saved result. */
    void onDuplicate(Packet request, long psn, long expectedPsn, int msn) {
        boolean reads = request.opcode() == BthOpcode.READ;
        if (reads ? psn + Packet.psnCount(request.dmaLength(), path.mtu()) > expectedPsn : !atomics.hasResult(psn)) {
            return;
        }
        SoftGrant grant;
        try {
            grant = reads ? grantFor(request) : null;
        } catch (ResponderException error) {
            // This may be a late duplicate of a Read that is long done, so it must not end the connection here. A
            // requester that still waits asks again, and ends the connection at the NAK. No NAK is sent in the midst of
            // another response, since rxe would blame that one.
            if (pending.isEmpty()) {
                emitAcknowledgement(error.syndrome, psn, msn);
            }
            return;
        }
        // The requester is retransmitting, and will send the later requests again too.
        while (!pending.isEmpty() && pending.getLast().endPsn(path.mtu()) > psn) {
            recycle(pending.removeLast());
        }
        if (!makeRoom()) {
            return;
        }
        if (!reads) {
            queue(psn, msn, true).setAtomic(atomics.resultOf(psn));
        } else if (queueRead(request, grant, psn, msn, true).paced) {
            pacer.slowDown();
        }
    }

    /** If the queue is full and its head answers a duplicate, the requester already has that response, so it is dropped. */
    private boolean makeRoom() {
        if (pending.size() == PortDevice.MAX_READ_DEPTH && pending.getFirst().duplicate) {
            recycle(pending.removeFirst());
        }
        return pending.size() < PortDevice.MAX_READ_DEPTH;
    }

    /** A zero-length Read needs no R_Key. */
    private @Nullable SoftGrant grantFor(Packet read) throws ResponderException {
        long length = read.dmaLength();
        return length == 0 ? null : ResponderException.requireGrant(queuePair, read, Access.REMOTE_READ, length);
    }

    private Response queueRead(Packet request, @Nullable SoftGrant grant, long psn, int msn, boolean duplicate) {
        long length = request.dmaLength();
        Response response = queue(psn, msn, duplicate);
        response.grant = grant;
        response.offset = grant == null ? 0 : grant.offsetOf(request.virtualAddress());
        response.left = length;
        response.paced = Packet.psnCount(length, path.mtu()) > RequestPacketizer.MAX_READ_PACKETS;
        return response;
    }

    private Response queue(long psn, int msn, boolean duplicate) {
        Response response = spare.isEmpty() ? new Response() : spare.pop();
        response.psn = psn;
        response.msn = msn;
        response.duplicate = duplicate;
        response.atomic = false;
        response.begun = false;
        response.paced = false;
        response.left = 0;
        pending.add(response);
        return response;
    }

    private void recycle(Response response) {
        response.grant = null;
        spare.push(response);
    }

    /** Builds at most one burst of responses. Returns whether more are ready. */
    boolean send() throws ResponderException {
        for (int budget = TransmitScheduler.BURST_BYTES; !pending.isEmpty(); ) {
            Response response = pending.getFirst();
            if (budget <= 0) {
                return true;
            }
            if (response.paced && !pacer.tryAcquire()) {
                return false;
            }
            if (response.grant != null && !response.grant.isValid()) {
                onRevoked(response);
                continue;
            }
            buildPacket(response);
            budget -= queuePair.emit(path.address());
            if (response.left == 0) {
                recycle(pending.removeFirst());
            }
        }
        return false;
    }

    private void onRevoked(Response response) throws ResponderException {
        if (!response.duplicate) {
            throw ResponderException.accessError("a grant was revoked while the peer was reading from it");
        }
        emitAcknowledgement(AethSyndrome.NAK_REMOTE_ACCESS_ERROR, response.psn, response.msn);
        recycle(pending.removeFirst());
    }

    private void buildPacket(Response response) {
        int length = (int) Math.min(response.left, path.mtu());
        BthOpcode opcode = response.atomic
                ? BthOpcode.ATOMIC_RESPONSE
                : BthOpcode.readResponse(!response.begun, length == response.left);
        packetWriter.putBth(opcode, path.destQpn(), response.psn, length);
        if (opcode.isFirst || opcode.isLast) {
            packetWriter.putAeth(AethSyndrome.ACK, response.msn);
        }
        if (response.atomic) {
            packetWriter.putLong(response.originalData);
        } else if (response.grant != null) {
            packetWriter.put(response.grant.memory(), response.offset, length);
        }
        response.begun = true;
        response.psn++;
        response.offset += length;
        response.left -= length;
    }

    void emitAcknowledgement(int syndrome, long psn, int msn) {
        packetWriter.putBth(BthOpcode.ACKNOWLEDGE, path.destQpn(), psn, 0).putAeth(syndrome, msn);
        queuePair.emit(path.address());
    }

    void stop() {
        pending.clear();
        pacer.stop();
    }

    private static final class Response {
        long psn;
        int msn;
        boolean duplicate;
        boolean begun;
        boolean paced;
        boolean atomic;
        long originalData;

        @Nullable
        SoftGrant grant;

        long offset;
        long left;

        void setAtomic(long original) {
            atomic = true;
            originalData = original;
        }

        long endPsn(int mtu) {
            return psn + Packet.psnCount(left, mtu);
        }
    }
}
