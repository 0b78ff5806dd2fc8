package dev.verbena.testkit.suite;

import static dev.verbena.testkit.suite.SuiteAssertions.assertSameBytes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** One queue pair, with a completion queue and an event queue of its own. It all closes when the test ends. */
final class TestQueuePair {
    static final int DEPTH = 256;
    static final int SEGMENTS = 4;
    static final int INLINE_SIZE = 64;

    final ProtectionDomain domain;
    final CompletionQueue completions;
    final EventQueue events;
    final QueuePair queuePair;
    final SendQueue sends;

    private final Consumer<Resource> keep;

    TestQueuePair(Device device, int worker, UnaryOperator<QueuePairOptions> shape, Consumer<Resource> keep)
            throws RdmaException {
        this.keep = keep;
        domain = device.defaultDomain();
        completions = device.worker(worker).createCompletionQueue(2 * DEPTH);
        keep.accept(completions);
        events = device.createEventQueue();
        queuePair = domain.createQueuePair(shape.apply(QueuePairOptions.reliable(completions)
                .withDepths(DEPTH, DEPTH)
                .withSegments(SEGMENTS, SEGMENTS)
                .withInlineSize(INLINE_SIZE)
                .withEvents(events)));
        keep.accept(queuePair);
        sends = queuePair.sendQueue();
    }

    ReceiveQueue receives() {
        return queuePair.receiveQueue();
    }

    PeerInfo peer() {
        return queuePair.peer().orElseThrow();
    }

    private Region allocate(long length) throws RdmaException {
        Region region = domain.allocate(length);
        keep.accept(region);
        return region;
    }

    /** Allocates a region full of canaries. */
    Region blank(long length) throws RdmaException {
        Region region = allocate(length);
        Bytes.paint(region.segment());
        return region;
    }

    Region random(long length) throws RdmaException {
        Region region = allocate(length);
        Bytes.scramble(region.segment(), 31 * length + queuePair.number());
        return region;
    }

    void postReceive(long id, Region region, long offset, long length) {
        receives().receive(id, region, offset, length);
        receives().flush();
    }

    /** Posts receives with the ids from 0, side by side in the region that it returns. */
    Region postReceives(int count, long size) throws RdmaException {
        Region region = blank(count * size);
        postReceives(receives(), region, count, size);
        return region;
    }

    static void postReceives(ReceiveQueue queue, Region region, int count, long size) {
        for (int id = 0; id < count; id++) {
            queue.receive(id, region, id * size, size);
        }
        queue.flush();
    }

    /** Posts an inline Send of one byte. */
    void ping(long id) {
        sends.sendInline(id, Bytes.random(1, id), 0, 1);
        sends.flush();
    }

    /** Flushes the staged sends, and waits for {@code count} completions. */
    List<Completion> finish(int count) throws RdmaException {
        sends.flush();
        return take(count);
    }

    Completion finish() throws RdmaException {
        return finish(1).getFirst();
    }

    void assertFinishes(long id, Opcode opcode, long length) throws RdmaException {
        assertThat(finish()).isEqualTo(Completion.success(id, opcode, length));
    }

    void assertAllSucceed(int count) throws RdmaException {
        assertThat(finish(count)).extracting(Completion::status).containsOnly(Status.SUCCESS);
    }

    void assertReceived(long id, long length) throws RdmaException {
        assertThat(take()).isEqualTo(Completion.success(id, Opcode.RECEIVE, length));
    }

    Completion take() throws RdmaException {
        return take(1).getFirst();
    }

    List<Completion> take(int count) throws RdmaException {
        return Completion.take(completions, count);
    }

    /** Returns the completions that are there now. */
    List<Completion> ready() {
        return Completion.poll(completions, 2 * DEPTH);
    }

    <E extends Event> E next(Class<E> kind) throws RdmaException {
        return SuiteAssertions.next(events, kind);
    }

    /** Waits for the connection to end for one of these reasons. */
    Failure assertEnds(Reason... reasons) throws RdmaException {
        Failure failure = next(Event.Disconnected.class).failure();
        assertThat(failure.reason()).as("the reason of '%s'", failure.message()).isIn(asTheDeviceTellsThem(reasons));
        assertThat(failure.message()).isNotBlank().hasLineCount(1);
        assertThat(queuePair.state()).isEqualTo(QueuePairState.ERROR);
        assertThat(queuePair.failure()).contains(failure);
        return failure;
    }

    /** Without {@link Feature#EXPLAINED_FAILURES}, a failure on the wire may come under a vaguer reason. */
    List<Reason> asTheDeviceTellsThem(Reason... reasons) {
        boolean onTheWire = !Set.of(Reason.DISCONNECTED, Reason.CLOSED, Reason.OVERRUN, Reason.DEVICE_ERROR)
                .containsAll(List.of(reasons));
        List<Reason> vaguer = List.of(Reason.CONNECTION_LOST, Reason.PROTOCOL_ERROR, Reason.DISCONNECTED);
        return explains() || !onTheWire
                ? List.of(reasons)
                : Stream.concat(Stream.of(reasons), vaguer.stream()).toList();
    }

    /** Asserts on failed completions. Without {@link Feature#EXPLAINED_FAILURES}, the one to blame may be flushed too. */
    void assertFailed(Completion... expected) throws RdmaException {
        List<Completion> exact = List.of(expected);
        List<Completion> flushed = exact.stream()
                .map(each -> Completion.failed(each.id(), each.opcode(), Status.FLUSHED))
                .toList();
        assertThat(finish(expected.length)).isIn(List.of(exact, explains() ? exact : flushed));
    }

    private boolean explains() {
        return domain.device().capabilities().supports(Feature.EXPLAINED_FAILURES);
    }

    /** Reads from the start of a grant, across idle queues. */
    void assertReads(RemoteRegion remote, MemorySegment expected) throws RdmaException {
        Region target = blank(expected.byteSize());
        sends.read(1, target, 0, target.length(), remote, 0);
        assertFinishes(1, Opcode.READ, target.length());
        assertSameBytes(target.segment(), expected);
    }

    /** Sends one message across idle queues. Once it has arrived, so has every earlier Write. */
    void assertReaches(TestQueuePair peer) throws RdmaException {
        Region landing = peer.postReceives(1, 8);
        MemorySegment message = Bytes.random(8, queuePair.number());
        sends.sendInline(-1, message, 0, 8);
        assertFinishes(-1, Opcode.SEND, 8);
        peer.assertReceived(0, 8);
        assertSameBytes(landing.segment(), message);
    }
}
