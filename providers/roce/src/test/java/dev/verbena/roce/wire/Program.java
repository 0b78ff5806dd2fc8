package dev.verbena.roce.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.QueuePairType;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/** A program with one queue pair and one region. Every byte of the region is a canary until a test says otherwise. */
class Program {
    static final int MTU = 256;

    /** Timeout code 17. */
    static final Duration ACK_TIMEOUT = Duration.ofNanos(4096L << 17);

    final QueuePair queuePair;
    final SendQueue sends;
    final Region memory;

    private final CompletionQueue queue;
    private final byte[] expected;

    Program(Device device, int size) throws RdmaException {
        this(device, size, QueuePairOptions::reliable);
    }

    Program(Device device, int size, Function<CompletionQueue, QueuePairOptions> kind) throws RdmaException {
        queue = device.createCompletionQueue(256);
        queuePair = device.defaultDomain()
                .createQueuePair(kind.apply(queue).withDepths(64, 64).withSegments(4, 4));
        sends = queuePair.sendQueue();
        expected = Bytes.noise(size, queuePair.number());
        memory = device.defaultDomain()
                .registerUnchecked(Arena.ofAuto().allocate(size, 64).copyFrom(MemorySegment.ofArray(expected)));
    }

    /** What {@code terms} leaves out has a default. Both PSNs start at 0. */
    final void connect(InetSocketAddress peer, int peerQueuePair, Attributes terms) throws RdmaException {
        connectResponder(peer, peerQueuePair, terms);
        Attributes sending = with(Attributes.none(), terms, Attribute.SEND_PSN, 0);
        if (queuePair.type() == QueuePairType.RELIABLE) {
            sending = with(sending, terms, Attribute.ACK_TIMEOUT, ACK_TIMEOUT);
            sending = with(sending, terms, Attribute.RETRIES, 7);
            sending = with(sending, terms, Attribute.NOT_READY_RETRIES, 7);
            sending = with(sending, terms, Attribute.OUTBOUND_READS, 16);
        }
        queuePair.modify(QueuePairState.READY_TO_SEND, sending);
    }

    final void connectResponder(InetSocketAddress peer, int peerQueuePair, Attributes terms) throws RdmaException {
        Attributes receiving =
                Attributes.none().with(Attribute.PEER_ADDRESS, peer).with(Attribute.PEER_QUEUE_PAIR, peerQueuePair);
        receiving = with(receiving, terms, Attribute.PATH_MTU, MTU);
        receiving = with(receiving, terms, Attribute.RECEIVE_PSN, 0);
        if (queuePair.type() == QueuePairType.RELIABLE) {
            receiving = with(receiving, terms, Attribute.INBOUND_READS, 16);
            receiving = with(receiving, terms, Attribute.NOT_READY_DELAY, Duration.ofNanos(640_000));
        }
        queuePair.modify(QueuePairState.INIT);
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, receiving);
    }

    private static <T> Attributes with(Attributes all, Attributes terms, Attribute<T> name, T otherwise) {
        return all.with(name, terms.get(name).orElse(otherwise));
    }

    static <T> Attributes term(Attribute<T> name, T value) {
        return Attributes.none().with(name, value);
    }

    final RemoteRegion share(int offset, int length, Access... access) throws RdmaException {
        return queuePair.share(memory, offset, length, access).remote();
    }

    final void receive(long id, int offset, int length) {
        queuePair.receiveQueue().receive(id, memory, offset, length);
        queuePair.receiveQueue().flush();
    }

    /** Returns each like {@code 1 RECEIVE 4}, with any immediate value in hex after it, or like {@code 1 FLUSHED}. */
    final List<String> completions() {
        List<String> all = new ArrayList<>();
        queue.poll(
                (_, id, opcode, status, length, immediate) -> all.add(
                        status != Status.SUCCESS
                                ? id + " " + status
                                : id + " " + opcode + " " + length
                                        + (immediate == 0 ? "" : " " + Integer.toHexString(immediate))),
                queue.depth());
        return all;
    }

    final void awaitCompletion() throws RdmaException {
        assertThat(queue.await(Duration.ofMinutes(1))).isTrue();
    }

    final long count(String counter) {
        return queuePair.counters().getOrDefault(counter, -1L);
    }

    final byte[] bytes(int offset, int length) {
        return memory.segment().asSlice(offset, length).toArray(JAVA_BYTE);
    }

    final long word(int offset) {
        return memory.segment().get(JAVA_LONG, offset);
    }

    final void put(int offset, byte[] bytes) {
        MemorySegment.copy(bytes, 0, memory.segment(), JAVA_BYTE, offset, bytes.length);
        expectAt(offset, bytes);
    }

    /** Notes what a range must hold for {@link #assertMemory}. */
    final void expectAt(int offset, byte[] bytes) {
        System.arraycopy(bytes, 0, expected, offset, bytes.length);
    }

    /** Accepts what a range holds now. */
    final void excuse(int offset, int length) {
        expectAt(offset, bytes(offset, length));
    }

    final void assertMemory() {
        assertThat(Arrays.mismatch(bytes(0, expected.length), expected))
                .as("the offset of the first wrong byte")
                .isEqualTo(-1);
    }

    final boolean hasEnded() {
        return queuePair.failure().isPresent();
    }

    final void assertEnded(Reason reason) {
        assertThat(queuePair.failure().map(Failure::reason)).contains(reason);
    }
}
