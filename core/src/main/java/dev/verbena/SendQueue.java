package dev.verbena;

import dev.verbena.internal.Checks;
import java.lang.foreign.MemorySegment;

/**
 * Where Sends, Writes, Reads and atomics are posted. One thread at a time may use it. Nothing here blocks or allocates.
 *
 * <p>Each call stages a request, and {@link #flush} hands all that are staged to the device at once. Requests complete
 * in order. A call that throws has staged nothing.
 *
 * {@snippet :
 * sends.write(1, data, 0, 4096, remote, 0).unsignalled();
 * sends.send(2, header, 0, 16).and(body, 0, 100);
 * sends.flush();
 * }
 */
public final class SendQueue {
    private final QueuePair queuePair;
    private final RequestRing ring;
    private final StagedSend staged;

    SendQueue(QueuePair queuePair, RequestRing ring) {
        this.queuePair = queuePair;
        this.ring = ring;
        this.staged = new StagedSend(ring, queuePair.type());
    }

    /** Returns how many more requests fit. A place is free again once its completion, or a later one, is polled. */
    public int available() {
        return ring.available();
    }

    /** Gives up ownership, so that another thread may post. Only the {@link Guard} takes note. */
    public void handOver() {
        ring.handOver();
    }

    public int depth() {
        return ring.depth();
    }

    /** Stages a Send, which lands in the peer's next posted receive. */
    public StagedSend send(long id, Region source, long offset, long length) {
        ring.addSegment(stage(id, Opcode.SEND), source, offset, length, false);
        return staged;
    }

    /** Stages a Send of any memory, which is copied at once and may be reused when this returns. */
    public StagedSend sendInline(long id, MemorySegment source, long offset, long length) {
        ring.copyInline(stage(id, Opcode.SEND), source, offset, length);
        return staged;
    }

    /** Stages a datagram. Only for a {@link QueuePairType#DATAGRAM} queue pair, which sends nothing else. */
    public StagedSend sendTo(long id, Region source, long offset, long length, Destination destination) {
        ring.addSegment(stageDatagram(id, destination), source, offset, length, false);
        return staged;
    }

    /** Stages a datagram of any memory, which is copied at once and may be reused when this returns. */
    public StagedSend sendInlineTo(long id, MemorySegment source, long offset, long length, Destination destination) {
        ring.copyInline(stageDatagram(id, destination), source, offset, length);
        return staged;
    }

    /** Stages an RDMA Write to the peer's memory. The peer's program is not told. */
    public StagedSend write(long id, Region source, long offset, long length, RemoteRegion target, long targetOffset) {
        ring.addSegment(stageRemote(id, Opcode.WRITE, target, targetOffset, length), source, offset, length, false);
        return staged;
    }

    /** Stages an RDMA Write of any memory, which is copied at once and may be reused when this returns. */
    public StagedSend writeInline(
            long id, MemorySegment source, long offset, long length, RemoteRegion target, long targetOffset) {
        ring.copyInline(stageRemote(id, Opcode.WRITE, target, targetOffset, length), source, offset, length);
        return staged;
    }

    /** Stages an RDMA Read of the peer's memory. Reads beyond the agreed Read depth wait their turn. */
    public StagedSend read(long id, Region target, long offset, long length, RemoteRegion source, long sourceOffset) {
        ring.addSegment(stageRemote(id, Opcode.READ, source, sourceOffset, length), target, offset, length, true);
        return staged;
    }

    /**
     * Stages an atomic add to an aligned 64-bit word of the peer. Its former value lands in {@code result}, in this
     * machine's byte order. Needs {@link Feature#ATOMICS}.
     */
    public StagedSend fetchAndAdd(
            long id, Region result, long offset, RemoteRegion target, long targetOffset, long addend) {
        stageAtomic(id, Opcode.FETCH_AND_ADD, result, offset, target, targetOffset).operand = addend;
        return staged;
    }

    /** Stages an atomic swap that takes place if the word is {@code expected}. Otherwise as {@link #fetchAndAdd}. */
    public StagedSend compareAndSwap(
            long id, Region result, long offset, RemoteRegion target, long targetOffset, long expected, long update) {
        Request request = stageAtomic(id, Opcode.COMPARE_AND_SWAP, result, offset, target, targetOffset);
        request.expected = expected;
        request.operand = update;
        return staged;
    }

    /** Stages a request that sends nothing, and completes after those before it. Any queue pair takes it. Needs {@link Feature#LOCAL_REQUESTS}. */
    public StagedSend nop(long id) {
        queuePair.device.capabilities().require(Feature.LOCAL_REQUESTS);
        requireReady();
        ring.stage(id, Opcode.NOP);
        return staged;
    }

    /**
     * Hands the staged requests to the device. On a queue pair that has ended, they complete as {@link Status#FLUSHED}.
     *
     * @return how many there were
     */
    public int flush() {
        int count = ring.publish();
        if (count > 0) {
            queuePair.driver.flushSends();
        }
        return count;
    }

    private Request stageDatagram(long id, Destination destination) {
        queuePair.device.capabilities().require(Feature.DATAGRAMS);
        if (queuePair.type() != QueuePairType.DATAGRAM) {
            throw wrongType(QueuePairType.DATAGRAM);
        }
        requireReady();
        AddressHandle path = destination.path();
        Request request = ring.stage(id, Opcode.SEND);
        request.remoteQueuePair = destination.queuePair();
        request.remoteKey = destination.queueKey();
        ring.setPath(request, path);
        return request;
    }

    private Request stageAtomic(
            long id, Opcode opcode, Region result, long offset, RemoteRegion target, long targetOffset) {
        queuePair.device.capabilities().require(Feature.ATOMICS);
        if ((target.address() + targetOffset) % Long.BYTES != 0) {
            throw new IllegalArgumentException("the remote address of an atomic must be a multiple of 8");
        }
        Request request = stageRemote(id, opcode, target, targetOffset, Long.BYTES);
        ring.addSegment(request, result, offset, Long.BYTES, true);
        return request;
    }

    private Request stageRemote(long id, Opcode opcode, RemoteRegion remote, long remoteOffset, long length) {
        Checks.range("remote region", remoteOffset, length, remote.length());
        if (opcode.isReadOrAtomic() && queuePair.stateMachine.forbidsReads) {
            throw new LimitExceededException(
                    Limit.READ_DEPTH,
                    1,
                    0,
                    queuePair.toString(),
                    "both sides must offer a Read depth when they connect");
        }
        Request request = stage(id, opcode);
        request.remoteAddress = remote.address() + remoteOffset;
        request.remoteKey = remote.key();
        staged.remoteRoom = remote.length() - remoteOffset;
        return request;
    }

    private Request stage(long id, Opcode opcode) {
        QueuePairType type = queuePair.type();
        if (type != QueuePairType.RELIABLE && (type == QueuePairType.DATAGRAM || opcode.isReadOrAtomic())) {
            throw wrongType(QueuePairType.RELIABLE);
        }
        requireReady();
        return ring.stage(id, opcode);
    }

    private IllegalStateException wrongType(QueuePairType needed) {
        return new IllegalStateException("this request needs a " + needed + " queue pair, not " + queuePair.type());
    }

    private void requireReady() {
        QueuePairState state = queuePair.state();
        if (state != QueuePairState.READY_TO_SEND && state != QueuePairState.ERROR) {
            throw new IllegalStateException(queuePair + " is in state " + state + "; connect it before sending");
        }
    }
}
