package dev.verbena.roce.rc;

import dev.verbena.Access;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.LocalError;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** Copies the payloads of Sends into receive buffers, and those of RDMA Writes into the memory that their RETH names. */
public final class PayloadPlacer {
    private final SoftQueuePair queuePair;
    private final int mtu;
    private final Cursor cursor = new Cursor();

    /** The kind of the message whose First packet has arrived and whose Last has not. */
    private BthOpcode.@Nullable Kind currentMessage;

    /** Null for a Send, and for a zero-length Write. */
    private @Nullable SoftGrant grant;

    private long placed;

    /** The DMA length of the Write, or the length of the receive. */
    private long capacity;

    public PayloadPlacer(SoftQueuePair queuePair, int mtu) {
        this.queuePair = queuePair;
        this.mtu = mtu;
    }

    /** Returns whether a packet begins a message after the end of the last, or goes on with the current one. */
    public boolean isInSequence(BthOpcode opcode) {
        return currentMessage == (opcode.isFirst ? null : opcode.kind);
    }

    /** Forgets the current message. The next one takes over its receive. */
    public void dropMessage() {
        currentMessage = null;
    }

    void checkOpcodeSequence(BthOpcode opcode) throws ResponderException {
        if (!isInSequence(opcode)) {
            throw ResponderException.invalidRequest("the peer sent a " + opcode
                    + (currentMessage == null ? " outside a message" : " inside a " + currentMessage));
        }
    }

    /** Returns false, and changes nothing, if the packet needs a receive and none is posted. That calls for an RNR NAK. */
    public boolean place(Packet packet) throws ResponderException {
        BthOpcode opcode = packet.opcode();
        int length = packet.payloadLength();
        if (length > mtu || length < (!opcode.isLast ? mtu : opcode.isFirst ? 0 : 1)) {
            throw ResponderException.invalidRequest(
                    "the peer sent a " + opcode + " of " + length + " bytes, where the path MTU is " + mtu);
        }
        if (!(opcode.kind == BthOpcode.Kind.SEND ? placeSend(packet) : placeWrite(packet))) {
            return false;
        }
        currentMessage = opcode.isLast ? null : opcode.kind;
        return true;
    }

    private boolean placeSend(Packet packet) throws ResponderException {
        BthOpcode opcode = packet.opcode();
        if (opcode.isFirst) {
            WorkRequest receive = takeReceive();
            if (receive == null) {
                return false;
            }
            cursor.seek(receive, 0);
            placed = 0;
            capacity = receive.length();
        }
        if (packet.payloadLength() > capacity - placed) {
            throw new ResponderException(
                    AethSyndrome.NAK_INVALID_REQUEST,
                    Reason.MESSAGE_TOO_LONG,
                    "a Send of at least " + (placed + packet.payloadLength()) + " bytes met a receive of " + capacity
                            + "; post longer receives");
        }
        if (opcode.lastHeader == BthOpcode.LastHeader.IETH) {
            invalidate(packet.immDtOrIeth());
        }
        copy(packet);
        if (opcode.isLast) {
            complete(
                    packet,
                    switch (opcode.lastHeader) {
                        case NONE -> Opcode.RECEIVE;
                        case IMM_DT -> Opcode.RECEIVE_WITH_IMMEDIATE;
                        case IETH -> Opcode.RECEIVE_WITH_INVALIDATE;
                    });
        }
        return true;
    }

    private void invalidate(int rkey) throws ResponderException {
        SoftGrant named = queuePair.findGrant(rkey);
        if (named == null || !named.invalidate(queuePair)) {
            throw ResponderException.accessError("the peer tried to invalidate a key that was not granted to it alone");
        }
    }

    private boolean placeWrite(Packet packet) throws ResponderException {
        BthOpcode opcode = packet.opcode();
        if (opcode.isFirst) {
            placed = 0;
            capacity = packet.dmaLength();
            // A zero-length Write needs no R_Key.
            grant = capacity == 0
                    ? null
                    : ResponderException.requireGrant(queuePair, packet, Access.REMOTE_WRITE, capacity);
            if (grant != null) {
                cursor.seek(grant.memory(), grant.offsetOf(packet.virtualAddress()));
            }
        }
        long left = capacity - placed - packet.payloadLength();
        if (opcode.isLast ? left != 0 : left <= 0) {
            throw ResponderException.invalidRequest(
                    "the packets of the peer's Write do not add up to its " + capacity + " bytes");
        }
        if (grant != null && !grant.isValid()) {
            throw ResponderException.accessError("a grant was revoked while the peer was writing to it");
        }
        boolean notifies = opcode.lastHeader == BthOpcode.LastHeader.IMM_DT;
        if (notifies && takeReceive() == null) {
            return false;
        }
        copy(packet);
        queuePair.count(Counter.SERVED_WRITE_BYTES, packet.payloadLength());
        if (notifies) {
            complete(packet, Opcode.RECEIVE_WRITE_WITH_IMMEDIATE);
        }
        return true;
    }

    private @Nullable WorkRequest takeReceive() {
        WorkRequest receive = queuePair.currentReceive();
        if (receive != null) {
            LocalError.checkReceive(receive);
        }
        return receive;
    }

    private void copy(Packet packet) {
        cursor.put(packet.memory(), packet.payloadOffset(), packet.payloadLength());
        placed += packet.payloadLength();
    }

    private void complete(Packet packet, Opcode completion) {
        queuePair.completeReceive(completion, Status.SUCCESS, placed, packet.immDtOrIeth(), packet.isSolicited());
    }
}
