package dev.verbena.iwarp.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A program with one queue pair and one region. Every byte of the region is a canary until a test says otherwise. */
final class Application {
    final QueuePair queuePair;
    final SendQueue sends;
    final CompletionQueue queue;
    final Region memory;

    private final byte[] expected;

    Application(Device device, int size, long seed) throws RdmaException {
        queue = device.createCompletionQueue(128);
        queuePair = device.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(queue).withSegments(4, 4));
        sends = queuePair.sendQueue();
        expected = Bytes.noise(size, seed);
        memory = device.defaultDomain()
                .registerUnchecked(Arena.ofAuto().allocate(size, 8).copyFrom(MemorySegment.ofArray(expected)));
    }

    Grant share(int offset, int length, Access... access) throws RdmaException {
        return queuePair.share(memory, offset, length, access);
    }

    void receive(long id, int offset, int length) {
        queuePair.receiveQueue().receive(id, memory, offset, length);
        queuePair.receiveQueue().flush();
    }

    void send(long id, int offset, int length) {
        sends.send(id, memory, offset, length);
        sends.flush();
    }

    List<Completion> completions() {
        List<Completion> all = new ArrayList<>();
        queue.poll(
                (_, id, opcode, status, length, immediate) ->
                        all.add(new Completion(id, opcode, status, length, immediate)),
                queue.depth());
        return all;
    }

    byte[] bytes(int offset, int length) {
        return memory.segment().asSlice(offset, length).toArray(JAVA_BYTE);
    }

    void put(int offset, byte[] bytes) {
        MemorySegment.copy(bytes, 0, memory.segment(), JAVA_BYTE, offset, bytes.length);
        expectAt(offset, bytes);
    }

    /** Notes what a range must hold for {@link #assertMemory}. */
    void expectAt(int offset, byte[] bytes) {
        System.arraycopy(bytes, 0, expected, offset, bytes.length);
    }

    /** Accepts what a range holds now. */
    void excuse(int offset, int length) {
        expectAt(offset, bytes(offset, length));
    }

    void assertMemory() {
        assertThat(Arrays.mismatch(bytes(0, expected.length), expected))
                .as("the offset of the first wrong byte")
                .isEqualTo(-1);
    }

    boolean hasEnded() {
        return queuePair.failure().isPresent();
    }

    void assertConnected() {
        assertThat(queuePair.failure()).isEmpty();
        assertThat(queuePair.state()).isEqualTo(QueuePairState.READY_TO_SEND);
    }

    Failure assertEnded(Reason... allowed) {
        Failure failure = queuePair.failure().orElseThrow(() -> new AssertionError("the queue pair has not ended"));
        assertThat(failure.reason()).as(failure.message()).isIn((Object[]) allowed);
        return failure;
    }

    record Completion(long id, Opcode opcode, Status status, long length, int immediate) {
        static Completion success(long id, Opcode opcode, long length) {
            return new Completion(id, opcode, Status.SUCCESS, length, 0);
        }

        static Completion failure(long id, Opcode opcode, Status status) {
            return new Completion(id, opcode, status, 0, 0);
        }
    }
}
