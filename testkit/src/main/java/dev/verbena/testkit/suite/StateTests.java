package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionQueue;
import dev.verbena.Event;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;

/** The life of a queue pair, from INIT through ERROR and back. */
abstract class StateTests extends ProviderTestBase {
    @Test
    void newQueuePairTakesReceivesButNoSendsUntilItIsConnected() throws Exception {
        assertThat(near.queuePair.state()).isEqualTo(QueuePairState.INIT);
        assertThat(near.queuePair.peer()).isEmpty();
        assertThat(near.queuePair.number())
                .isNotEqualTo(queuePairOn(client).queuePair.number());
        assertIllegalState("INIT", () -> near.ping(1));

        connect();

        for (TestQueuePair side : List.of(near, far)) {
            assertThat(side.queuePair.state()).isEqualTo(QueuePairState.READY_TO_SEND);
            assertThat(side.queuePair.failure()).isEmpty();
        }
        assertIllegalState("READY_TO_SEND", this::connect);
    }

    @Test
    @DisplayName("U11: an illegal transition names the missing or surplus attribute, and changes nothing")
    void illegalTransitionNamesWhatIsWrong() throws Exception {
        Attributes wrong = Attributes.of(Attribute.PATH_MTU, 1024).with(Attribute.SEND_PSN, 1);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> near.queuePair.modify(QueuePairState.READY_TO_RECEIVE, wrong))
                .withMessageMatching(".*missing: .*PEER_QUEUE_PAIR.*surplus: .SEND_PSN.*")
                .withMessageNotContaining("PATH_MTU");
        assertIllegalState("from INIT to READY_TO_SEND", () -> near.queuePair.modify(QueuePairState.READY_TO_SEND));

        connect();
        assertIllegalState("ERROR", () -> near.queuePair.modify(QueuePairState.RESET));
        near.assertReaches(far);
    }

    @Test
    void queryReportsWhatWasAgreed() throws Exception {
        connect(DEFAULTS.withReadDepths(8, 4), DEFAULTS.withReadDepths(4, 8));

        Attributes attributes = near.queuePair.query();

        assertThat(attributes.get(Attribute.INBOUND_READS)).contains(8);
        assertThat(attributes.get(Attribute.OUTBOUND_READS)).contains(4);
        assertThat(attributes.get(Attribute.PEER_ADDRESS).map(InetSocketAddress::getAddress))
                .contains(acceptor.localAddress().getAddress());
    }

    @Test
    void errorStateFlushesOldAndNewWorkInOrder() throws Exception {
        Region target = near.blank(KIB);
        RemoteRegion source = readable(far.random(KIB));
        connectAndHold(Relay.Direction.TO_CLIENT, 0);
        near.sends.read(1, target, 0, KIB, source, 0).unsignalled();
        near.sends.read(2, target, 0, KIB, source, 0).fenced();
        near.sends.flush();

        near.queuePair.modify(QueuePairState.ERROR);
        near.assertEnds(Reason.CLOSED);
        near.ping(3);

        assertThat(near.take(3))
                .containsExactly(
                        Completion.failed(1, Opcode.READ, Status.FLUSHED),
                        Completion.failed(2, Opcode.READ, Status.FLUSHED),
                        Completion.failed(3, Opcode.SEND, Status.FLUSHED));
        near.postReceives(1, 1);
        assertThat(near.take()).isEqualTo(Completion.failed(0, Opcode.RECEIVE, Status.FLUSHED));
    }

    @Test
    void peerOfAQueuePairInTheErrorStateLosesTheConnection() throws Exception {
        RemoteRegion source = readable(far.random(8));
        connect(DEFAULTS.withRetries(1, 0), DEFAULTS);

        far.queuePair.modify(QueuePairState.ERROR);

        // On some fabrics only a request finds out.
        near.sends.read(1, near.blank(8), 0, 8, source, 0);
        assertThat(near.finish().status()).isNotEqualTo(Status.SUCCESS);
        near.assertEnds(Reason.CONNECTION_LOST);
    }

    @Test
    void resetQueuePairsConnectAgainAndAgain() throws Exception {
        Region source = far.random(100_000);
        RemoteRegion remote = readable(source);
        for (int life = 0; life < 3; life++) {
            connect();
            near.assertReaches(far);
            far.assertReaches(near);
            near.assertReads(remote, source.segment());
            near.postReceives(2, 1);
            far.postReceives(2, 1);

            near.queuePair.disconnect();

            for (TestQueuePair side : List.of(near, far)) {
                side.assertEnds(Reason.DISCONNECTED);
                assertIllegalState("outstanding work", () -> side.queuePair.modify(QueuePairState.RESET));
                side.take(2);
                reset(side);
            }
        }
    }

    @Test
    void queuePairThatWasRefusedIsResetAndConnectsElsewhere() throws Exception {
        InetSocketAddress refusing = fixture.refusingPeer();
        assertFails(Reason.REFUSED, () -> connectTo(refusing, PATIENCE));

        reset(near);

        connect();
        near.assertReaches(far);
    }

    @Test
    void grantsForOnePeerEndWithTheReset() throws Exception {
        connect();
        Grant grant = far.queuePair.share(far.random(KIB), 0, KIB, REMOTE_READ);
        near.queuePair.disconnect();
        far.assertEnds(Reason.DISCONNECTED);

        reset(far);

        assertThat(grant.isValid()).isFalse();
    }

    @Test
    void unsignalledWorkIsFreedWithoutACompletionOnceTheQueuePairEnds() throws Exception {
        Region source = near.random(KIB);
        Region target = far.blank(KIB);
        connect();
        near.sends.write(1, source, 0, KIB, writable(target), 0).unsignalled();
        near.sends.flush();
        until("the Write lands", () -> target.segment().mismatch(source.segment()) < 0);

        near.queuePair.disconnect();
        near.assertEnds(Reason.DISCONNECTED);

        assertThat(near.ready()).noneMatch(completion -> completion.status() == Status.SUCCESS);
        assertThat(near.sends.available()).isEqualTo(near.sends.depth());
        reset(near);
    }

    @Test
    void completionsOfClosedQueuePairsDoNotFillTheirQueue() throws Exception {
        Region buffer = near.blank(KIB);
        try (CompletionQueue completions = client.createCompletionQueue(8)) {
            QueuePairOptions shape = QueuePairOptions.reliable(completions).withDepths(4, 4);
            List<Long> reported = new ArrayList<>();
            for (long attempt = 0; attempt < 10; attempt++) {
                try (QueuePair queuePair = near.domain.createQueuePair(shape.withEvents(near.events))) {
                    for (int i = 0; i < 4; i++) {
                        queuePair.receiveQueue().receive(attempt, buffer, 0, KIB);
                    }
                    queuePair.receiveQueue().flush();
                    queuePair.modify(QueuePairState.ERROR);
                    near.next(Event.Disconnected.class);
                    if (attempt == 9) {
                        completions.poll((_, id, _, _, _, _) -> reported.add(id), 8);
                    }
                }
            }
            assertThat(reported).containsExactly(9L, 9L, 9L, 9L);
        }
    }

    private static void reset(TestQueuePair side) throws RdmaException {
        side.queuePair.modify(QueuePairState.RESET);
        assertIllegalState("RESET", () -> side.postReceives(1, 1));
        side.queuePair.modify(QueuePairState.INIT);
        assertThat(side.queuePair.failure()).isEmpty();
        assertThat(side.queuePair.peer()).isEmpty();
    }
}
