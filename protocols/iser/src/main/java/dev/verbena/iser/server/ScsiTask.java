package dev.verbena.iser.server;

import static java.util.Objects.requireNonNull;

import dev.verbena.PooledBuffer;
import dev.verbena.iser.scsi.PreparedCommand;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.scsi.WriteOrder;
import dev.verbena.iser.wire.Pdu;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** One SCSI command from its arrival to its response. Guarded by its session. */
final class ScsiTask {
    private static final int ATTRIBUTE = 7;
    private static final int ORDERED = 2;
    private static final int HEAD_OF_QUEUE = 3;
    private static final int CHECK_CONDITION = 2;

    /** Its header and its buffers. Its data is gone. */
    final Pdu command;

    final int itt;
    final int lun;
    final long expected;
    PreparedCommand prepared;
    State state = State.WAITING;
    boolean aborted;

    /** When it arrived, for its latency. */
    long began;

    /** How many of the initiator's bytes it keeps, and how many have come. */
    int wanted;

    int received;
    int solicitations;

    @Nullable
    PooledBuffer buffer;

    /** Its place among the writes, once it runs. */
    WriteOrder.@Nullable Ticket ticket;

    private int ttt;
    private int burstEnd;
    private int nextDataSn;

    ScsiTask(Pdu command, int lun, long expected, PreparedCommand prepared) {
        this.command = command;
        this.lun = lun;
        this.expected = expected;
        this.prepared = prepared;
        itt = command.tag();
        wanted = command.has(Pdu.WRITES) ? (int) Math.min(expected, prepared.dataOutLength()) : 0;
    }

    boolean isOrdered() {
        return (command.flags() & ATTRIBUTE) == ORDERED;
    }

    boolean goesFirst() {
        return (command.flags() & ATTRIBUTE) == HEAD_OF_QUEUE;
    }

    /** Returns whether a disk or the device is using its buffer. */
    boolean isBusy() {
        return state == State.FETCHING || state == State.RUNNING;
    }

    int bufferBytes() {
        return Math.max(wanted, prepared.maxDataInLength());
    }

    int mostToGive() {
        return command.has(Pdu.READS) ? (int) Math.min(expected, prepared.maxDataInLength()) : 0;
    }

    MemorySegment memory(int offset, int length) {
        return length == 0
                ? MemorySegment.NULL
                : requireNonNull(buffer).segment().asSlice(offset, length);
    }

    void abort() {
        aborted = true;
        if (ticket != null) {
            ticket.abort();
        }
    }

    /** Keeps it from the disk. Data that is on its way is still waited for. */
    void fail(Sense sense) {
        prepared = PreparedCommand.failing(sense.toBytes());
        wanted = 0;
    }

    void expectBurst(int transferTag, int end) {
        state = State.RECEIVING;
        ttt = transferTag;
        burstEnd = end;
        nextDataSn = 0;
    }

    /** Takes a Data-Out PDU (RFC 7143, 11.7). */
    void takeBurst(Pdu pdu) {
        boolean solicited = ttt != Pdu.NO_TAG;
        long end = (long) received + pdu.dataLength();
        if (pdu.get(Pdu.Field.TRANSFER_TAG) != ttt || end > burstEnd) {
            fail(Sense.UNEXPECTED_DATA);
        } else if (pdu.get(Pdu.Field.DATA_NUMBER) != nextDataSn++
                || pdu.get(Pdu.Field.OFFSET) != received
                || (solicited && pdu.has(Pdu.FINAL) && end < burstEnd)) {
            fail(Sense.DATA_OUT_OF_ORDER);
        } else {
            store(pdu.data);
        }
        state = pdu.has(Pdu.FINAL) ? State.WAITING : state;
    }

    void store(MemorySegment data) {
        int kept = Math.clamp((long) wanted - received, 0, (int) data.byteSize());
        MemorySegment.copy(data, 0, memory(received, kept), 0, kept);
        received += (int) data.byteSize();
    }

    /** RFC 7143, 11.4. */
    Pdu responseTo(PreparedCommand.Outcome outcome) {
        byte[] sense = outcome.sense();
        long presented = Math.max(prepared.dataOutLength(), outcome.given());
        boolean rightWay = command.has(prepared.dataOutLength() > 0 ? Pdu.WRITES : Pdu.READS);
        long residual = (rightWay || presented == 0 ? expected : 0) - presented;
        Pdu response = Pdu.of(
                        Pdu.RESPONSE, Pdu.FINAL | (residual > 0 ? Pdu.UNDERFLOW : residual < 0 ? Pdu.OVERFLOW : 0), itt)
                .set(Pdu.Field.RESIDUAL, (int) Math.abs(residual));
        return sense == null
                ? response
                : response.setByte(3, CHECK_CONDITION)
                        .carrying(ByteBuffer.allocate(2 + sense.length)
                                .putChar((char) sense.length)
                                .put(sense)
                                .array());
    }

    enum State {
        /** Waits for a buffer, for older tasks, or for the task set's next pass. */
        WAITING,
        /** Data-Out PDUs are due. */
        RECEIVING,
        /** An RDMA Read is under way. */
        FETCHING,
        RUNNING
    }
}
