package dev.verbena.testkit.suite;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionQueue;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Feature;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Several queue pairs that draw from one receive queue. */
abstract class SharedReceiveTests extends ProviderTestBase {
    private static final int DEPTH = 8;
    private static final int SIZE = 256 * KIB;

    /** Runs a test with {@link #far} on a full shared queue, or asserts that the device refuses to make one. */
    private void withSharedQueue(Body body) throws Exception {
        if (lacks(Feature.SHARED_RECEIVE_QUEUES, () -> far.domain.createSharedReceiveQueue(DEPTH, 1))) {
            return;
        }
        SharedReceiveQueue shared = keep(far.domain.createSharedReceiveQueue(DEPTH, 1));
        Region buffers = far.blank(DEPTH * SIZE);
        TestQueuePair.postReceives(shared.receiveQueue(), buffers, DEPTH, SIZE);
        far = drawingFrom(shared);
        body.run(shared, buffers);
    }

    private TestQueuePair drawingFrom(SharedReceiveQueue shared) throws RdmaException {
        return queuePairOn(server, shape -> shape.withSharedReceives(shared));
    }

    @Test
    void messagesOfSeveralPeersEachTakeOneBufferAndNameTheirQueuePair() throws Exception {
        withSharedQueue((shared, buffers) -> {
            CompletionQueue arrivals = keep(server.createCompletionQueue(DEPTH));
            Map<QueuePair, Region> sent = new HashMap<>();
            List<TestQueuePair> senders = new ArrayList<>();
            for (int i = 0; i < DEPTH; i++) {
                TestQueuePair sender = queuePairOn(client);
                TestQueuePair receiver = queuePairOn(
                        server, shape -> shape.withSharedReceives(shared).withReceiveCompletions(arrivals));
                connect(sender, receiver);
                Region message = sender.random(SIZE - i);
                sender.sends.send(1, message, 0, message.length());
                sent.put(receiver.queuePair, message);
                senders.add(sender);
            }

            senders.forEach(sender -> sender.sends.flush());

            while (!sent.isEmpty()) {
                assertThat(arrivals.await(PATIENCE)).isTrue();
                arrivals.poll(
                        (queuePair, id, _, _, length, _) -> assertSameBytes(
                                buffers.segment().asSlice(id * SIZE, length),
                                requireNonNull(sent.remove(queuePair)).segment()),
                        DEPTH);
            }
            assertThat(shared.receiveQueue().available()).isEqualTo(DEPTH);
        });
    }

    @Test
    void watermarkGivesOneEventWhenFewerAreLeft() throws Exception {
        withSharedQueue((shared, _) -> {
            EventQueue events = server.createEventQueue();
            shared.requestEventBelow(DEPTH - 2, events);
            connect();
            deliver(2);
            assertNoEvent("an event at the watermark", events);

            deliver(1);
            assertThat(next(events, Event.ReceivesLow.class).queue()).isSameAs(shared);
            deliver(1);
            assertNoEvent("a second event", events);

            shared.requestEventBelow(1, events);
            deliver(DEPTH - 4);
            next(events, Event.ReceivesLow.class);
        });
    }

    private void deliver(int messages) throws RdmaException {
        LongStream.range(0, messages).forEach(near::ping);
        far.assertAllSucceed(messages);
    }

    @Test
    void queuePairThatEndsLeavesTheReceivesToTheOthers() throws Exception {
        withSharedQueue((shared, _) -> {
            connect();
            near.queuePair.disconnect();
            far.assertEnds(Reason.DISCONNECTED);
            assertThat(far.ready()).isEmpty();

            near = queuePairOn(client);
            far = drawingFrom(shared);
            connect();
            deliver(DEPTH);
        });
    }

    @Test
    void stalledMessageHoldsOneBufferWhileTheOthersAreReusedAndItIsNotLost() throws Exception {
        withSharedQueue((shared, buffers) -> {
            TestQueuePair stalled = far;
            Region message = near.random(SIZE);
            Relay relay = connectAndHold(Relay.Direction.TO_SERVER, 100_000);
            near.sends.send(1, message, 0, SIZE);
            near.sends.flush();
            eventually(() -> assertSameBytes(buffers, 0, message, 0, KIB));

            near = queuePairOn(client);
            far = drawingFrom(shared);
            connect();
            for (int i = 0; i < 5 * DEPTH; i++) {
                near.ping(i);
                long id = far.take().id();
                assertThat(id).isNotZero();
                assertSameBytes(buffers.segment().asSlice(id * SIZE, 1), Bytes.random(1, i));
                shared.receiveQueue().receive(id, buffers, id * SIZE, SIZE);
                shared.receiveQueue().flush();
            }

            stalled.queuePair.close();
            if (has(Fixture.Quirk.LOSES_ABANDONED_RECEIVES)) {
                assertThat(stalled.ready()).isEmpty();
            } else {
                assertThat(stalled.take()).isEqualTo(Completion.failed(0, Opcode.RECEIVE, Status.FLUSHED));
                assertThat(shared.receiveQueue().available()).isEqualTo(1);
            }
            relay.release();
        });
    }

    @Test
    void sharedQueueOutlivesItsQueuePairsAndThenFreesItsRegions() throws Exception {
        withSharedQueue((shared, buffers) -> {
            assertIllegalState("shared", far::receives);
            assertIllegalState("queue pair", shared::close);
            far.queuePair.close();
            assertIllegalState(DEPTH + " posted", buffers::close);

            MemorySegment memory = buffers.segment();
            shared.close();
            buffers.close();

            assertThat(memory.scope().isAlive()).isFalse();
        });
    }

    private interface Body {
        void run(SharedReceiveQueue shared, Region buffers) throws Exception;
    }
}
