package dev.verbena.roce;

import dev.verbena.Access;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.SoftGrant;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** Puts the payloads of Sends and Writes where they belong, packet by packet. */
final class Placement {
    private final ReliableQueuePair queuePair;
    private final int mtu;
    private final Cursor cursor = new Cursor();

    /** The kind of the message that has begun and not ended. */
    private Operation.@Nullable Kind open;

    /** Null for a Send, and for a Write of nothing. */
    private @Nullable SoftGrant grant;

    private long placed;

    /** The length of the Write, or of the receive. */
    private long room;

    Placement(ReliableQueuePair queuePair, int mtu) {
        this.queuePair = queuePair;
        this.mtu = mtu;
    }

    void checkOrder(Operation operation) throws Violation {
        if (open != (operation.starts ? null : operation.kind)) {
            throw Violation.invalid(
                    "the peer sent a " + operation + (open == null ? " outside a message" : " inside a " + open));
        }
    }

    /** Returns false, and changes nothing, if the packet needs a receive and none is posted. */
    boolean place(Packet packet) throws Violation {
        Operation operation = packet.operation();
        int length = packet.payloadLength();
        if (length > mtu || length < (!operation.ends ? mtu : operation.starts ? 0 : 1)) {
            throw Violation.invalid(
                    "the peer sent a " + operation + " of " + length + " bytes, where the path MTU is " + mtu);
        }
        if (!(operation.kind == Operation.Kind.SEND ? placeSend(packet) : placeWrite(packet))) {
            return false;
        }
        open = operation.ends ? null : operation.kind;
        return true;
    }

    private boolean placeSend(Packet packet) throws Violation {
        Operation operation = packet.operation();
        if (operation.starts) {
            WorkRequest receive = queuePair.currentReceive();
            if (receive == null) {
                return false;
            }
            cursor.seek(receive, 0);
            placed = 0;
            room = receive.length();
        }
        if (packet.payloadLength() > room - placed) {
            throw new Violation(
                    Syndrome.INVALID_REQUEST,
                    Reason.MESSAGE_TOO_LONG,
                    "a Send of at least " + (placed + packet.payloadLength()) + " bytes met a receive of " + room
                            + "; post longer receives");
        }
        if (operation.extra == Operation.Extra.INVALIDATE) {
            invalidate(packet.extra());
        }
        copy(packet);
        if (operation.ends) {
            complete(
                    packet,
                    switch (operation.extra) {
                        case NONE -> Opcode.RECEIVE;
                        case IMMEDIATE -> Opcode.RECEIVE_WITH_IMMEDIATE;
                        case INVALIDATE -> Opcode.RECEIVE_WITH_INVALIDATE;
                    });
        }
        return true;
    }

    private void invalidate(int key) throws Violation {
        SoftGrant named = queuePair.findGrant(key);
        if (named == null || !named.invalidate(queuePair)) {
            throw Violation.denied("the peer tried to invalidate a key that was not granted to it alone");
        }
    }

    private boolean placeWrite(Packet packet) throws Violation {
        Operation operation = packet.operation();
        if (operation.starts) {
            placed = 0;
            room = packet.transferLength();
            // A Write of nothing needs no key.
            grant = room == 0 ? null : Violation.requireGrant(queuePair, packet, Access.REMOTE_WRITE, room);
            if (grant != null) {
                cursor.seek(grant.memory(), grant.offsetOf(packet.address()));
            }
        }
        long left = room - placed - packet.payloadLength();
        if (operation.ends ? left != 0 : left <= 0) {
            throw Violation.invalid("the packets of the peer's Write do not add up to its " + room + " bytes");
        }
        if (grant != null && !grant.isValid()) {
            throw Violation.denied("a grant was revoked while the peer was writing to it");
        }
        boolean notifies = operation.extra == Operation.Extra.IMMEDIATE;
        if (notifies && queuePair.currentReceive() == null) {
            return false;
        }
        copy(packet);
        queuePair.count(Counter.SERVED_WRITE_BYTES, packet.payloadLength());
        if (notifies) {
            complete(packet, Opcode.RECEIVE_WRITE_WITH_IMMEDIATE);
        }
        return true;
    }

    private void copy(Packet packet) {
        cursor.put(packet.memory(), packet.payloadOffset(), packet.payloadLength());
        placed += packet.payloadLength();
    }

    private void complete(Packet packet, Opcode opcode) {
        queuePair.completeReceive(opcode, Status.SUCCESS, placed, packet.extra(), packet.isSolicited());
    }
}
