package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.iser.wire.Pdu;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * A SCSI command of the initiator's. Its memory belongs to the session until it is {@link #done}. Once it is started, the lock of
 * {@link CommandDispatcher} guards it.
 */
final class ScsiCommand {
    private static final int SIMPLE = 1;
    private static final int ORDERED = 2;
    private static final int DESCRIPTOR_AT = 32;

    final CompletableFuture<Void> done = new CompletableFuture<>();
    final Kind kind;

    /** The LUN field. */
    final long lun;

    final @Nullable Region memory;
    final int length;

    /** The disk that it is meant for, if that matters, and the bytes of that disk that it concerns. */
    @Nullable
    OpenDisk disk;

    long from;
    long to;

    /** Whether the session itself sends it, while the callers' commands wait. */
    boolean isInternal;

    /** Whether nobody waits for it any more, so that it is not sent again. */
    boolean isAbandoned;

    /** Whether it waits to be sent, and is neither in flight nor deferred. */
    boolean isReady;

    /** The task tag and the CmdSN that it was last sent with. */
    int itt;

    int cmdSn;

    int retries;

    /** Whether the target has ever been too busy for it, and when its patience began to count. */
    boolean wasDeferred;

    long deferredSince;

    /** How many bytes have come or, after the response, were moved. */
    int moved;

    /** Whether it was last sent with a CDB of 10 bytes in place of 16. */
    boolean usedCdb10;

    private final ByteBuffer cdb;
    private final long offset;
    private final AtomicInteger unsentBatches = new AtomicInteger();
    private MemorySegment data;

    /** The bytes that earlier attempts have moved. */
    private int skipped;

    private @Nullable Grant grant;

    ScsiCommand(Kind kind, long lun, ByteBuffer cdb, @Nullable Region memory, long offset, int length) {
        this.kind = kind;
        this.lun = lun;
        this.cdb = cdb;
        this.memory = memory;
        this.offset = offset;
        this.length = length;
        data = memory == null ? MemorySegment.NULL : memory.segment().asSlice(offset, length);
    }

    static ScsiCommand withoutData(Kind kind, long lun, ByteBuffer cdb) {
        return new ScsiCommand(kind, lun, cdb, null, 0, 0);
    }

    ScsiCommand on(OpenDisk open, long first, long end) {
        disk = open;
        from = first;
        to = end;
        return this;
    }

    ByteBuffer report() {
        return ByteBuffer.wrap(Arrays.copyOf(data.asSlice(0, moved).toArray(JAVA_BYTE), length));
    }

    boolean writes() {
        return kind == Kind.WRITE || kind == Kind.DISCARD;
    }

    /** Returns whether less than its length leaves it unfinished. */
    boolean isTransfer() {
        return kind == Kind.READ || kind == Kind.WRITE;
    }

    /** Returns whether it must not be sent before an earlier command has ended. */
    boolean follows(ScsiCommand earlier) {
        return earlier.from < to && from < earlier.to && earlier.lun == lun && earlier.writes();
    }

    int remaining() {
        return length - skipped;
    }

    /** Returns the first byte of the disk that no earlier attempt has moved. */
    long position() {
        return from + skipped;
    }

    /** Leaves the whole blocks that were moved out of the next attempt. Returns false if there are none. */
    boolean skipMoved() {
        OpenDisk open = requireNonNull(disk);
        int whole = moved - moved % open.unit.blockSize();
        if (writes()) {
            // This part is not sent again, so from now on the target can lose it.
            open.cache.onWritten(position(), position() + whole);
        }
        skipped += whole;
        return whole > 0;
    }

    /** Takes a good status. Returns why the command fails all the same, or else null. */
    @Nullable
    IOException onSuccess() {
        if (disk != null && writes() && !isAbandoned) {
            disk.cache.onWritten(position(), to);
        }
        return disk != null && kind == Kind.FLUSH ? disk.cache.onFlushed(this) : null;
    }

    /** Its data goes wholly with it or not at all, since targets disagree on where a buffer starts that follows immediate data. */
    Pdu toPdu(InitiatorConnection connection) throws RdmaException {
        moved = 0;
        if (kind == Kind.FLUSH) {
            requireNonNull(disk).cache.onFlushSent(this);
        }
        int count = remaining();
        int direction = count == 0 ? 0 : writes() ? Pdu.WRITES : Pdu.READS;
        Pdu pdu = Pdu.of(Pdu.COMMAND, Pdu.FINAL | (kind == Kind.BARRIER ? ORDERED : SIMPLE) | direction, itt)
                .setLun(lun)
                .set(Pdu.Field.EXPECTED_LENGTH, count);
        pdu.header.put(DESCRIPTOR_AT, cdb, 0, cdb.capacity());
        if (isTransfer()) {
            putBlocks(pdu.header, requireNonNull(disk));
        }
        if (count > 0 && writes() && count <= connection.maxImmediate) {
            pdu.carrying(slice(0, count));
        } else if (count > 0 && connection.queuePair != null) {
            grant = connection.queuePair.share(
                    requireNonNull(memory),
                    offset + skipped,
                    count,
                    writes() ? Access.REMOTE_READ : Access.REMOTE_WRITE);
            pdu.writeBuffer = writes() ? grant.remote() : null;
            pdu.readBuffer = writes() ? null : grant.remote();
        }
        return pdu;
    }

    /** Puts a READ or a WRITE for the remaining blocks in a header. */
    private void putBlocks(ByteBuffer header, OpenDisk open) {
        long first = position() / open.unit.blockSize();
        int blocks = remaining() / open.unit.blockSize();
        usedCdb10 = open.lacksLongCommands && first + blocks <= 1L << Integer.SIZE;
        if (usedCdb10) {
            header.put(DESCRIPTOR_AT, (byte) (writes() ? 0x2A : 0x28))
                    .putInt(DESCRIPTOR_AT + 2, (int) first)
                    .putChar(DESCRIPTOR_AT + 7, (char) blocks);
        } else {
            header.put(DESCRIPTOR_AT, (byte) (writes() ? 0x8A : 0x88))
                    .putLong(DESCRIPTOR_AT + 2, first)
                    .putInt(DESCRIPTOR_AT + 10, blocks);
        }
    }

    /** Queues PDUs of this command, and counts those that still refer to its memory. */
    void send(List<Pdu> pdus, InitiatorConnection connection) {
        if (pdus.getFirst().dataLength() == 0) {
            connection.transport.send(pdus, () -> {});
        } else {
            unsentBatches.incrementAndGet();
            connection.transport.send(pdus, unsentBatches::decrementAndGet);
        }
    }

    private MemorySegment slice(int at, int count) {
        return data.asSlice((long) skipped + at, count);
    }

    void takeData(Pdu pdu) throws ProtocolException {
        if (writes() || grant != null || pdu.get(Pdu.Field.OFFSET) != moved || pdu.dataLength() > remaining() - moved) {
            throw new ProtocolException("the target sends data that was not asked for");
        }
        if (pdu.dataLength() > 0) {
            slice(moved, pdu.dataLength()).copyFrom(pdu.data);
            moved += pdu.dataLength();
        }
    }

    /** Sends the Data-Out PDUs that an R2T asks for. */
    void answerR2t(Pdu request, InitiatorConnection connection) throws ProtocolException {
        int first = request.get(Pdu.Field.OFFSET);
        int count = request.get(Pdu.Field.DESIRED_LENGTH);
        if (!writes() || grant != null || first < 0 || count <= 0 || count > remaining() - first) {
            throw new ProtocolException("the target asks for data that there is not");
        }
        List<Pdu> pdus = new ArrayList<>();
        for (int at = first, part; at < first + count; at += part) {
            part = Math.min(first + count - at, connection.targetMaxRecvDataSegmentLength);
            pdus.add(Pdu.of(Pdu.DATA_OUT, at + part == first + count ? Pdu.FINAL : 0, request.tag())
                    .setLun(request.lun())
                    .set(Pdu.Field.TRANSFER_TAG, request.get(Pdu.Field.TRANSFER_TAG))
                    .set(Pdu.Field.EXPECTED_STATUS, connection.expStatSn)
                    .set(Pdu.Field.DATA_NUMBER, pdus.size())
                    .set(Pdu.Field.OFFSET, at)
                    .carrying(slice(at, part)));
        }
        send(pdus, connection);
    }

    /** Takes the residual count of a response. */
    void takeResidual(Pdu response) {
        int counted = response.has(Pdu.UNDERFLOW)
                ? (int) Math.max(0, remaining() - Integer.toUnsignedLong(response.get(Pdu.Field.RESIDUAL)))
                : remaining();
        moved = writes() || grant != null ? counted : Math.min(moved, counted);
    }

    /** Goes on with a copy of its memory. Returns false if the transport or the target can still reach the memory itself. */
    boolean detach() {
        data = MemorySegment.ofArray(data.toArray(JAVA_BYTE));
        return grant == null && unsentBatches.get() == 0;
    }

    /** For when the target no longer has it. */
    void takeBack() {
        if (grant != null) {
            grant.revoke();
            grant = null;
        }
        if (kind == Kind.FLUSH) {
            requireNonNull(disk).cache.onFlushUndone(this);
        }
    }

    /** For when its transport is closed, and will send nothing more. */
    void onTransportClosed() {
        takeBack();
        unsentBatches.set(0);
    }

    enum Kind {
        /** Returns a report, or nothing, and changes no block. */
        REPORT,
        /** Has the ORDERED attribute, so it ends after every older task of its logical unit. Its status does not matter. */
        BARRIER,
        READ,
        WRITE,
        /** An UNMAP or a WRITE SAME. */
        DISCARD,
        FLUSH
    }
}
