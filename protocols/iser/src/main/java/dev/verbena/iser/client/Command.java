package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.wire.Pdu;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A SCSI command of the initiator's. Its memory belongs to the session until it is {@link #done}. */
public final class Command {
    private static final int SIMPLE = 1;
    private static final int DESCRIPTOR_AT = 32;

    final CompletableFuture<Void> done = new CompletableFuture<>();
    final @Nullable Region memory;
    final int length;

    /** Whether less than its length counts as a failure. */
    boolean needsAll;

    /** The disk that it is meant for, if that matters. */
    @Nullable
    Unit unit;

    /** How many bytes have come or, once it is done, were moved. */
    int moved;

    int attentions;

    private final int lun;
    private final byte[] descriptor;
    private final boolean writes;
    private final long offset;
    private @Nullable Grant grant;

    Command(int lun, byte[] descriptor, boolean writes, @Nullable Region memory, long offset, int length) {
        this.lun = lun;
        this.descriptor = descriptor;
        this.writes = writes;
        this.memory = memory;
        this.offset = offset;
        this.length = length;
    }

    static Command forReport(int lun, ByteBuffer descriptor, Region memory, int length) {
        return new Command(
                lun, MemorySegment.ofBuffer(descriptor.clear()).toArray(JAVA_BYTE), false, memory, 0, length);
    }

    ByteBuffer report() {
        return ByteBuffer.wrap(Arrays.copyOf(slice(0, moved).toArray(JAVA_BYTE), length));
    }

    Command on(Unit disk) {
        unit = disk;
        return this;
    }

    /** Its data goes wholly with it or not at all, since targets disagree on where a buffer starts that follows immediate data. */
    Pdu toPdu(Line line, int tag) throws RdmaException {
        moved = 0;
        Pdu pdu = Pdu.of(Pdu.COMMAND, Pdu.FINAL | SIMPLE | (length == 0 ? 0 : writes ? Pdu.WRITES : Pdu.READS), tag)
                .setLun(Units.fieldOf(lun))
                .set(Pdu.Field.EXPECTED_LENGTH, length);
        pdu.header.put(DESCRIPTOR_AT, descriptor);
        if (length > 0 && writes && length <= line.maxImmediate) {
            pdu.carrying(slice(0, length));
        } else if (length > 0 && line.queuePair != null) {
            grant = line.queuePair.share(
                    requireNonNull(memory), offset, length, writes ? Access.REMOTE_READ : Access.REMOTE_WRITE);
            pdu.writeBuffer = writes ? grant.remote() : null;
            pdu.readBuffer = writes ? null : grant.remote();
        }
        return pdu;
    }

    private MemorySegment slice(int from, int count) {
        return requireNonNull(memory).segment().asSlice(offset + from, count);
    }

    void takeData(Pdu pdu) throws ProtocolException {
        if (writes || grant != null || pdu.get(Pdu.Field.OFFSET) != moved || pdu.dataLength() > length - moved) {
            throw new ProtocolException("the target sends data that was not asked for");
        }
        if (pdu.dataLength() > 0) {
            slice(moved, pdu.dataLength()).copyFrom(pdu.data);
            moved += pdu.dataLength();
        }
    }

    /** Returns the Data-Out PDUs that an R2T asks for. */
    List<Pdu> answer(Pdu request, Line line) throws ProtocolException {
        int from = request.get(Pdu.Field.OFFSET);
        int count = request.get(Pdu.Field.DESIRED_LENGTH);
        if (!writes || grant != null || from < 0 || count <= 0 || count > length - from) {
            throw new ProtocolException("the target asks for data that there is not");
        }
        List<Pdu> pdus = new ArrayList<>();
        for (int at = from, part; at < from + count; at += part) {
            part = Math.min(from + count - at, line.targetReceives);
            pdus.add(Pdu.of(Pdu.DATA_OUT, at + part == from + count ? Pdu.FINAL : 0, request.tag())
                    .setLun(request.lun())
                    .set(Pdu.Field.TRANSFER_TAG, request.get(Pdu.Field.TRANSFER_TAG))
                    .set(Pdu.Field.EXPECTED_STATUS, line.nextStatus)
                    .set(Pdu.Field.DATA_NUMBER, pdus.size())
                    .set(Pdu.Field.OFFSET, at)
                    .carrying(slice(at, part)));
        }
        return pdus;
    }

    /** Takes the count of a response whose status is GOOD. */
    void takeResidual(Pdu response) {
        int counted = response.has(Pdu.UNDERFLOW)
                ? (int) Math.max(0, length - Integer.toUnsignedLong(response.get(Pdu.Field.RESIDUAL)))
                : length;
        moved = writes || grant != null ? counted : Math.min(moved, counted);
    }

    /** Takes its memory back from the target. */
    void revoke() {
        if (grant != null) {
            grant.close();
            grant = null;
        }
    }
}
