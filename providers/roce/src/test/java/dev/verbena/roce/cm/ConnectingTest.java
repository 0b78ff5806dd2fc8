package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.DREQ;
import static dev.verbena.roce.cm.TestMad.MRA;
import static dev.verbena.roce.cm.TestMad.REJ;
import static dev.verbena.roce.cm.TestMad.REQ;
import static dev.verbena.roce.cm.TestMad.RTU;
import static dev.verbena.roce.cm.TestMad.filler;
import static dev.verbena.roce.cm.TestMad.gid;
import static dev.verbena.roce.cm.TestMad.ipHeader;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.Event;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConnectingTest extends ScriptedPeerTestBase {
    @ParameterizedTest
    @ValueSource(ints = {4, 6})
    void handshakeHasTheStandardsBytes(int version) throws IOException {
        useIpVersion(version);
        QueuePair queuePair = queuePair();
        TestMad request = startConnect(
                queuePair, DEFAULTS.withReadDepths(9, 2).withRetries(5, 6).withPrivateData(filler(56)));
        int ownPort = (int) request.get(142, 2);

        assertThat(request)
                .isEqualTo(new TestMad(REQ, request.transaction(), request.sender(), 0)
                        .put(8, 8, 0x01061C06)
                        .put(16, 8, request.get(16, 8))
                        .put(32, 3, queuePair.number())
                        .put(35, 1, 9)
                        .put(39, 1, 2)
                        .put(43, 1, 18 << 3)
                        .put(44, 3, request.get(44, 3))
                        .put(47, 1, 18 << 3 | 5)
                        .put(48, 2, 0xFFFF)
                        .put(50, 1, 3 << 4 | 6)
                        .put(51, 1, 15 << 4)
                        .put(52, 4, -1)
                        .put(56, gid(own))
                        .put(72, gid(peer))
                        .put(93, 1, 64)
                        .put(95, 1, 17 << 3)
                        .put(140, ipHeader(own, ownPort, peer))
                        .put(176, filler(56)));

        send(replyTo(request).put(36, filler(196)));

        assertThat(hear(RTU)).isEqualTo(new TestMad(RTU, request.transaction(), request.sender(), PEER_ID));
        PeerInfo agreed = event(Event.Connected.class).peer();
        assertThat(agreed.privateData()).isEqualTo(filler(196));
        assertThat(agreed.localAddress()).isEqualTo(new InetSocketAddress(own, ownPort));
        assertThat(List.of(agreed.inboundReads(), agreed.outboundReads())).containsExactly(5, 2);
        Attributes path = queuePair.query();
        assertThat(path.get(Attribute.PEER_QUEUE_PAIR)).contains(PEER_QUEUE_PAIR);
        assertThat(path.get(Attribute.SEND_PSN)).contains(PEER_PSN);
        assertThat(path.get(Attribute.RECEIVE_PSN)).contains((int) request.get(44, 3));
        assertThat(path.get(Attribute.RETRIES)).contains(5);
        assertThat(path.get(Attribute.NOT_READY_RETRIES)).contains(4);
        assertThat(heardWithin(11_000)).isEmpty();
    }

    @Test
    void rawServiceIdHasAllThePrivateData() throws IOException {
        TestMad request = startConnect(
                queuePair(), DEFAULTS.withServiceId(0x8000_0000_0000_0042L).withPrivateData(filler(92)));

        assertThat(request.get(8, 8)).isEqualTo(0x8000_0000_0000_0042L);
        assertThat(request.bytes).endsWith(filler(92));
    }

    @Test
    void requestIsRepeatedUntilTheDeadlineAndThenWithdrawn() throws IOException {
        TestMad request = startConnect(queuePair(), DEFAULTS.withTimeout(Duration.ofMillis(1300)));
        List<Long> times = new ArrayList<>();
        while (world.runUntil(() -> !inbox.isEmpty(), Duration.ofMillis(1299).minus(world.elapsed()))) {
            assertThat(hear(REQ)).isEqualTo(request);
            times.add(world.elapsed().toMillis());
        }

        assertThat(times).containsExactly(100L, 300L, 700L, 1100L);
        assertThat(events()).isEmpty();
        assertThat(heardWithin(2))
                .containsExactly(new TestMad(REJ, request.transaction(), request.sender(), 0)
                        .put(8, 1, 2 << 6)
                        .put(9, 1, 8 << 1)
                        .put(10, 2, 4)
                        .put(12, 8, request.get(16, 8)));
        Failure failure = event(Event.ConnectFailed.class).failure();
        assertThat(failure.reason()).isEqualTo(Reason.UNREACHABLE);
        assertThat(failure.message()).contains("1300 ms", "192.0.2.2:4791");

        send(replyTo(request));
        assertThat(hear(REJ))
                .isEqualTo(new TestMad(REJ, request.transaction(), request.sender(), PEER_ID)
                        .put(8, 1, 1 << 6)
                        .put(10, 2, 6));
    }

    @Test
    void mraPausesTheRepeatsAndLeavesTheDeadline() throws IOException {
        TestMad request = startConnect(queuePair(), DEFAULTS.withTimeout(Duration.ofMillis(1500)));
        TestMad wait = answer(MRA, request).put(9, 1, 31 << 3);

        send(wait);
        assertThat(heardWithin(900)).isEmpty();
        send(wait);

        assertThat(heardWithin(601)).extracting(TestMad::attribute).containsExactly(REJ);
        assertThat(event(Event.ConnectFailed.class).failure().message()).contains("did not decide");
    }

    @Test
    void eachCopyOfTheReplyGetsAnRtu() throws IOException {
        TestMad request = connect(queuePair());

        for (int copy = 0; copy < 2; copy++) {
            send(replyTo(request));
            assertThat(hear(RTU)).isEqualTo(new TestMad(RTU, request.transaction(), request.sender(), PEER_ID));
        }
        send(answer(MRA, request));
        assertThat(heardWithin(2000)).isEmpty();
        assertThat(events()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "8, REFUSED, nothing listens",
        "28, REJECTED, go away",
        "12, REJECTED, NAT",
        "4, CONNECTION_LOST, gave up",
        "65535, REJECTED, reason 65535"
    })
    void rejectionIsExplainedOnce(int code, Reason reason, String text) throws IOException {
        TestMad request = startConnect(queuePair(), DEFAULTS);
        TestMad rejection = answer(REJ, request).put(0, 4, 0).put(10, 2, code).put(84, "go away".getBytes(US_ASCII));

        send(rejection);
        send(rejection);

        Failure failure = event(Event.ConnectFailed.class).failure();
        assertThat(failure.reason()).isEqualTo(reason);
        assertThat(failure.message()).contains(text);
        assertThat(heardWithin(11_000)).isEmpty();
    }

    @Test
    void mtuIsLoweredUntilThereIsNoLowerOne() throws IOException {
        TestMad request = startConnect(queuePair(), DEFAULTS);
        for (int code : List.of(2, 1)) {
            TestMad rejection = answer(REJ, request).put(10, 2, 26);
            send(rejection);
            send(rejection);
            request = hear(REQ);
            assertThat(request.get(50, 1) >> 4).isEqualTo(code);
        }

        send(answer(REJ, request).put(10, 2, 26));

        assertThat(event(Event.ConnectFailed.class).failure().message()).contains("roce.mtu");
    }

    @Test
    void mtuThatThePeerNamesIsTaken() throws IOException {
        QueuePair queuePair = queuePair();

        send(answer(REJ, startConnect(queuePair, DEFAULTS))
                .put(9, 1, 1 << 1)
                .put(10, 2, 26)
                .put(12, 1, 1 << 4));
        send(replyTo(hear(REQ)));

        assertThat(queuePair.query().get(Attribute.PATH_MTU)).contains(256);
    }

    @Test
    void requestThatIsCalledStaleStartsAfreshFourTimes() throws IOException {
        TestMad request = startConnect(queuePair(), DEFAULTS);
        for (int start = 0; start < 4; start++) {
            long id = request.sender();
            send(answer(REJ, request).put(10, 2, 10));
            request = hear(REQ);
            assertThat(request.sender()).isNotEqualTo(id);
        }

        send(answer(REJ, request).put(10, 2, 10));

        assertThat(event(Event.ConnectFailed.class).failure().reason()).isEqualTo(Reason.REJECTED);
    }

    @Test
    void replyWithAQueuePairThatIsInUseEndsBothConnections() throws IOException {
        QueuePair old = queuePair();
        QueuePair fresh = queuePair();
        connect(old);

        send(replyTo(startConnect(fresh, DEFAULTS)).put(0, 4, PEER_ID + 1));

        List<TestMad> messages = heard();
        assertThat(messages).extracting(TestMad::attribute).containsExactly(DREQ, REJ);
        assertThat(messages.getLast().reason()).isEqualTo(10);
        assertThat(List.of(old.state(), fresh.state())).containsOnly(QueuePairState.ERROR);
    }

    @Test
    void answerFromAnotherHostCountsForNothing() throws IOException {
        TestMad request = startConnect(queuePair(), DEFAULTS);

        send(world.addHost("192.0.2.3").bind(4791), answer(REJ, request).put(10, 2, 8));

        assertThat(counter("dropped.misaddressed")).isOne();
        send(replyTo(request));
        event(Event.Connected.class);
    }

    @ParameterizedTest
    @CsvSource({"RESET", "ERROR"})
    void queuePairThatIsTakenAwayWithdrawsItsRequest(QueuePairState target) throws IOException {
        QueuePair queuePair = queuePair();
        TestMad request = startConnect(queuePair, DEFAULTS);

        queuePair.modify(QueuePairState.ERROR);
        queuePair.modify(target);

        assertThat(hear(REJ).reason()).isEqualTo(4);
        send(replyTo(request));
        assertThat(hear(REJ).reason()).isEqualTo(6);
        assertThat(queuePair.state()).isEqualTo(target);
    }
}
