package dev.verbena.roce;

import dev.verbena.Access;
import dev.verbena.soft.Counter;
import dev.verbena.soft.SoftGrant;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** The answers to Reads and atomics that are still to be sent, in the order of their PSNs. */
final class Responses {
    private final ReliableQueuePair queuePair;
    private final Emitter emitter;
    private final Path path;
    private final Pace pace;
    private final Atomics atomics = new Atomics();
    private final ArrayDeque<Response> pending = new ArrayDeque<>(0);
    private final ArrayDeque<Response> spare = new ArrayDeque<>(0);

    Responses(ReliableQueuePair queuePair, Path path) {
        this.queuePair = queuePair;
        this.emitter = queuePair.device.emitter;
        this.path = path;
        pace = new Pace(queuePair.device.engine(), () -> queuePair.device.rota.run(queuePair));
    }

    boolean isEmpty() {
        return pending.isEmpty();
    }

    long nextPsn() {
        return pending.getFirst().psn;
    }

    /** Takes a new request, and returns how many PSNs it uses. */
    long add(Packet request, long psn, int messages) throws Violation {
        if (!makeRoom()) {
            throw Violation.invalid("the peer has more than " + RoceDevice.MAX_READ_DEPTH + " Reads in flight");
        }
        if (request.operation() != Operation.READ) {
            long former = atomics.execute(queuePair, request, psn);
            queue(psn, messages, false).setAtomic(former);
            queuePair.count(Counter.SERVED_ATOMICS, 1);
            return 1;
        }
        long length = request.transferLength();
        if (length > RoceDevice.MAX_MESSAGE) {
            throw Violation.invalid("the peer asked to read " + length + " bytes, which is more than a message holds");
        }
        queueRead(request, grantFor(request), psn, messages, false);
        queuePair.count(Counter.SERVED_READS, 1);
        queuePair.count(Counter.SERVED_READ_BYTES, length);
        return Packet.countFor(length, path.mtu());
    }

    /** Answers again. A Read is carried out afresh, and an atomic gets its saved result. */
    void repeat(Packet request, long psn, long expected, int messages) {
        boolean reads = request.operation() == Operation.READ;
        if (reads ? psn + Packet.countFor(request.transferLength(), path.mtu()) > expected : !atomics.knows(psn)) {
            return;
        }
        SoftGrant grant;
        try {
            grant = reads ? grantFor(request) : null;
        } catch (Violation violation) {
            // This may be a late copy of a Read that is long done, so it must disturb nothing. A requester that still
            // waits asks again, and then ends the connection. In the midst of another response, rxe would blame that
            // one.
            if (pending.isEmpty()) {
                emitAcknowledgement(violation.syndrome, psn, messages);
            }
            return;
        }
        // The requester has gone back, and will ask for the later ones again too.
        while (!pending.isEmpty() && pending.getLast().endPsn(path.mtu()) > psn) {
            recycle(pending.removeLast());
        }
        if (!makeRoom()) {
            return;
        }
        if (!reads) {
            queue(psn, messages, true).setAtomic(atomics.resultOf(psn));
        } else if (queueRead(request, grant, psn, messages, true).paced) {
            pace.slowDown();
        }
    }

    /** If the queue is full with a repetition at its head, the requester has had that answer already. */
    private boolean makeRoom() {
        if (pending.size() == RoceDevice.MAX_READ_DEPTH && pending.getFirst().repeated) {
            recycle(pending.removeFirst());
        }
        return pending.size() < RoceDevice.MAX_READ_DEPTH;
    }

    /** A Read of nothing needs no key. */
    private @Nullable SoftGrant grantFor(Packet read) throws Violation {
        long length = read.transferLength();
        return length == 0 ? null : Violation.requireGrant(queuePair, read, Access.REMOTE_READ, length);
    }

    private Response queueRead(Packet request, @Nullable SoftGrant grant, long psn, int messages, boolean repeated) {
        long length = request.transferLength();
        Response response = queue(psn, messages, repeated);
        response.grant = grant;
        response.offset = grant == null ? 0 : grant.offsetOf(request.address());
        response.left = length;
        response.paced = Packet.countFor(length, path.mtu()) > Requests.MAX_READ_PACKETS;
        return response;
    }

    private Response queue(long psn, int messages, boolean repeated) {
        Response response = spare.isEmpty() ? new Response() : spare.pop();
        response.psn = psn;
        response.messages = messages;
        response.repeated = repeated;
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

    /** Returns whether more could follow at once. */
    boolean send() throws Violation {
        for (int budget = Rota.BURST_BYTES; !pending.isEmpty(); ) {
            Response response = pending.getFirst();
            if (budget <= 0) {
                return true;
            }
            if (response.paced && !pace.allows()) {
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

    private void onRevoked(Response response) throws Violation {
        if (!response.repeated) {
            throw Violation.denied("a grant was revoked while the peer was reading from it");
        }
        emitAcknowledgement(Syndrome.ACCESS_ERROR, response.psn, response.messages);
        recycle(pending.removeFirst());
    }

    private void buildPacket(Response response) {
        int length = (int) Math.min(response.left, path.mtu());
        Operation operation = response.atomic
                ? Operation.ATOMIC_RESPONSE
                : Operation.readResponse(!response.begun, length == response.left);
        emitter.start(operation, path.queuePair(), response.psn, length);
        if (operation.starts || operation.ends) {
            emitter.putAcknowledgement(Syndrome.ACK, response.messages);
        }
        if (response.atomic) {
            emitter.putLong(response.formerValue);
        } else if (response.grant != null) {
            emitter.put(response.grant.memory(), response.offset, length);
        }
        response.begun = true;
        response.psn++;
        response.offset += length;
        response.left -= length;
    }

    void emitAcknowledgement(int syndrome, long psn, int messages) {
        emitter.start(Operation.ACKNOWLEDGE, path.queuePair(), psn, 0).putAcknowledgement(syndrome, messages);
        queuePair.emit(path.address());
    }

    void stop() {
        pending.clear();
        pace.stop();
    }

    private static final class Response {
        long psn;
        int messages;
        boolean repeated;
        boolean begun;
        boolean paced;
        boolean atomic;
        long formerValue;

        @Nullable
        SoftGrant grant;

        long offset;
        long left;

        void setAtomic(long former) {
            atomic = true;
            formerValue = former;
        }

        long endPsn(int mtu) {
            return psn + Packet.countFor(left, mtu);
        }
    }
}
