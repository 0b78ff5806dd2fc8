package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.CompletionQueue;
import dev.verbena.Event;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.Opcode;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Status;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Queues that are full, empty or too small. */
abstract class QueueTests extends ProviderTestBase {
    @Test
    void resizedQueueKeepsItsCompletionsInOrder() throws Exception {
        if (lacks(Feature.COMPLETION_QUEUE_RESIZE, () -> far.completions.resize(8))) {
            return;
        }
        far.completions.resize(4);
        far.postReceives(12, 1);
        connect();
        pingAndAwaitArrival(3);
        assertThat(far.take(3)).extracting(Completion::id).containsExactly(0L, 1L, 2L);
        pingAndAwaitArrival(3);

        assertIllegalArgument("waiting", () -> far.completions.resize(2));
        assertThat(far.completions.depth()).isEqualTo(4);
        far.completions.resize(3);
        far.completions.resize(9);
        pingAndAwaitArrival(6);

        assertThat(far.completions.depth()).isEqualTo(9);
        assertThat(far.take(9)).extracting(Completion::id).containsExactly(3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L, 11L);
    }

    @Test
    void nextEventIgnoresTheCompletionsThatAreThere() throws Exception {
        far.postReceives(2, 1);
        connect();
        near.ping(1);
        assertThat(far.completions.await(PATIENCE)).isTrue();

        far.completions.requestNextEvent(far.events);
        assertNoEvent("for an earlier completion", far.events);
        near.ping(2);

        assertThat(far.next(Event.CompletionsReady.class).queue()).isEqualTo(far.completions);
    }

    /** The Read is answered after the Sends have arrived. */
    private void pingAndAwaitArrival(int count) throws Exception {
        for (int id = 0; id < count; id++) {
            near.ping(id);
        }
        near.assertAllSucceed(count);
        Region region = far.random(1);
        near.assertReads(readable(region), region.segment());
    }

    @Test
    @DisplayName("U6: a completion queue of 4 that gets 8 completions overruns, and its waiters get an error")
    void overrunGivesAnEventAndFailsTheWaiters() throws Exception {
        CompletionQueue small = keep(server.createCompletionQueue(4));
        far = queuePairOn(server, shape -> shape.withReceiveCompletions(small));
        far.postReceives(8, 1);
        connect();
        // They never poll, so they are told of completions until they are told of the overrun.
        Call.Action waitWithoutPolling = () -> {
            while (true) {
                assertThat(small.await(PATIENCE)).isTrue();
                // Virtual threads are not preempted, and two of them could take every carrier.
                LockSupport.parkNanos(1);
            }
        };
        List<Call<Boolean>> waiters = List.of(
                Call.run(waitWithoutPolling).blocked(),
                Call.run(waitWithoutPolling).blocked());

        LongStream.range(0, 8).forEach(near::ping);

        assertThat(next(server.events(), Event.CompletionQueueOverrun.class).queue())
                .isSameAs(small);
        for (Call<Boolean> waiter : waiters) {
            assertFails(Reason.OVERRUN, waiter::result).hasMessageContaining("completion queue of 4");
        }
        far.assertEnds(Reason.OVERRUN);
        assertThat(Completion.poll(small, 8)).extracting(Completion::id).containsExactly(0L, 1L, 2L, 3L);
        assertThatThrownBy(() -> Completion.poll(small, 8)).isInstanceOf(UncheckedIOException.class);
        assertDevicesWork();
    }

    @Test
    void completionQueueThatIsExactlyFullDoesNotOverrun() throws Exception {
        CompletionQueue exact = keep(server.createCompletionQueue(5));
        far = queuePairOn(server, shape -> shape.withReceiveCompletions(exact));
        far.postReceives(5, 1);

        far.queuePair.modify(QueuePairState.ERROR);

        far.assertEnds(Reason.CLOSED);
        assertThat(Completion.take(exact, 5)).extracting(Completion::id).containsExactly(0L, 1L, 2L, 3L, 4L);
        assertNoEvent("a further event", server.events());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 7})
    @DisplayName("U7: a Send whose receive comes 50 ms late is delivered once by retries, or else says why not")
    void lateReceiveIsRetriedOrEndsTheConnection(int retries) throws Exception {
        connect(DEFAULTS.withRetries(7, retries));

        near.ping(1);

        if (retries > 0 && supports(Feature.RECEIVER_NOT_READY_RETRY)) {
            assertThat(near.completions.await(Duration.ofMillis(50))).isFalse();
            far.postReceives(2, 1);
            assertThat(near.take()).isEqualTo(Completion.success(1, Opcode.SEND, 1));
            far.assertReceived(0, 1);
            assertNoCompletion("a second delivery", far);
            return;
        }
        Failure failure = near.assertEnds(Reason.RECEIVER_NOT_READY);
        if (failure.reason() == Reason.RECEIVER_NOT_READY) {
            assertThat(failure.message()).containsIgnoringCase("receive");
        }
        if (supports(Feature.RECEIVER_NOT_READY_RETRY)) {
            assertThat(near.take().status()).isEqualTo(Status.RECEIVER_NOT_READY);
        } else {
            far.assertEnds(Reason.RECEIVER_NOT_READY);
            Region late = far.postReceives(1, 1);
            assertThat(far.take()).isEqualTo(Completion.failed(0, Opcode.RECEIVE, Status.FLUSHED));
            assertUntouched(late.segment());
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 100, 200_000})
    void messageOneByteTooLongFailsItsReceiveAndOverwritesNothing(int room) throws Exception {
        Region buffers = far.postReceives(2, room);
        connect();

        near.sends.send(1, near.random(room + 1), 0, room + 1);
        near.sends.flush();

        far.assertFailed(
                Completion.failed(0, Opcode.RECEIVE, Status.LOCAL_LENGTH_ERROR),
                Completion.failed(1, Opcode.RECEIVE, Status.FLUSHED));
        far.assertEnds(Reason.MESSAGE_TOO_LONG);
        // InfiniBand has one answer for every invalid request.
        near.assertEnds(Reason.MESSAGE_TOO_LONG, Reason.PROTOCOL_ERROR);
        assertUntouched(buffers.segment().asSlice(room));
    }

    @Test
    @DisplayName("U8: a full queue, too many segments and too much inline data are three answers, each with its limit")
    void threeLimitsGiveThreeAnswers() throws Exception {
        near = queuePairOn(
                client, shape -> shape.withDepths(3, 5).withSegments(2, 1).withInlineSize(16));
        Region data = near.random(64);
        far.postReceives(4, 64);
        connect();

        assertOneTooMany(
                Limit.SEGMENTS,
                2,
                () -> near.sends.send(9, data, 0, 1).and(data, 1, 1).and(data, 2, 1));
        assertOneTooMany(
                Limit.SEGMENTS, 1, () -> near.receives().receive(9, data, 0, 1).and(data, 1, 1));
        assertOneTooMany(Limit.INLINE_SIZE, 16, () -> near.sends.sendInline(9, data.segment(), 0, 17));
        near.postReceives(5, 1);
        assertOneTooMany(Limit.QUEUE_DEPTH, 5, () -> near.receives().receive(9, data, 0, 1));
        LongStream.range(0, 3).forEach(near::ping);
        assertOneTooMany(Limit.QUEUE_DEPTH, 3, () -> near.ping(9));

        assertThat(near.take(3)).extracting(Completion::id).containsExactly(0L, 1L, 2L);
        near.ping(3);
        assertThat(far.take(4)).extracting(Completion::length).containsOnly(1L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @DisplayName("U9: a disconnect with 128 receives posted gives exactly 128 flushed completions, on both sides")
    void disconnectFlushesEveryReceiveOnce(boolean byServer) throws Exception {
        near.postReceives(128, 16);
        far.postReceives(128, 16);
        connect();

        (byServer ? far : near).queuePair.disconnect();

        List<Completion> flushed = LongStream.range(0, 128)
                .mapToObj(id -> Completion.failed(id, Opcode.RECEIVE, Status.FLUSHED))
                .toList();
        for (TestQueuePair side : List.of(near, far)) {
            side.assertEnds(Reason.DISCONNECTED);
            assertThat(side.ready()).isEqualTo(flushed);
            side.queuePair.disconnect();
            assertThat(side.ready()).isEmpty();
            assertNoEvent("a further event", side.events);
        }
    }

    @Test
    void handlerMayPostFromInsideThePoll() throws Exception {
        int rounds = 1000;
        Region ball = far.postReceives(1, 1);
        far.receives().handOver();
        connect();
        Call<Boolean> echo = Call.run(() -> {
            for (int handled = 0; handled < 2 * rounds; ) {
                assertThat(far.completions.await(PATIENCE)).isTrue();
                handled += far.completions.poll(
                        (_, id, opcode, _, _, _) -> {
                            if (opcode.isReceive()) {
                                far.sends.sendInline(id, ball.segment(), 0, 1);
                                far.postReceive(id, ball, 0, 1);
                                far.sends.flush();
                            }
                        },
                        4);
            }
        });

        Region answer = near.blank(1);
        for (int round = 0; round < rounds; round++) {
            near.postReceive(round, answer, 0, 1);
            near.ping(round);
            near.take(2);
            assertSameBytes(answer.segment(), Bytes.random(1, round));
        }
        echo.result();
    }
}
