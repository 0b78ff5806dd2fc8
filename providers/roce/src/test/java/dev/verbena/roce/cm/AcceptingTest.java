package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.DREQ;
import static dev.verbena.roce.cm.TestMad.MRA;
import static dev.verbena.roce.cm.TestMad.REJ;
import static dev.verbena.roce.cm.TestMad.REP;
import static dev.verbena.roce.cm.TestMad.RTU;
import static dev.verbena.roce.cm.TestMad.filler;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AcceptingTest extends ScriptedPeerTestBase {
    private static final AcceptorOptions PLAIN = AcceptorOptions.defaults();

    @ParameterizedTest
    @ValueSource(ints = {4, 6})
    void handshakeHasTheStandardsBytes(int version) throws IOException {
        useIpVersion(version);
        listen(PLAIN);
        QueuePair queuePair = queuePair();

        send(request(PEER_ID).put(176, filler(56)));
        ConnectRequest request = requested();
        assertThat(request.peer().address()).isEqualTo(new InetSocketAddress(peer, 40_000));
        assertThat(request.peer().privateData()).isEqualTo(filler(56));
        request.startAccept(queuePair, DEFAULTS.withRetries(1, 2).withPrivateData(filler(196)));

        TestMad reply = hear(REP);
        assertThat(reply)
                .isEqualTo(new TestMad(REP, TRANSACTION, reply.sender(), PEER_ID)
                        .put(12, 3, queuePair.number())
                        .put(20, 3, reply.get(20, 3))
                        .put(24, 1, 5)
                        .put(25, 1, 3)
                        .put(26, 1, 12 << 3 | 1 << 1)
                        .put(27, 1, 2 << 5)
                        .put(28, 8, reply.get(28, 8))
                        .put(36, filler(196)));
        assertThat(events()).isEmpty();
        send(answer(RTU, reply));
        send(answer(RTU, reply));
        event(Event.Connected.class);
        Attributes path = queuePair.query();
        assertThat(path.get(Attribute.PATH_MTU)).contains(512);
        assertThat(path.get(Attribute.SEND_PSN)).contains(PEER_PSN);
        assertThat(path.get(Attribute.RECEIVE_PSN)).contains((int) reply.get(20, 3));
        assertThat(path.get(Attribute.RETRIES)).contains(6);
        assertThat(path.get(Attribute.NOT_READY_RETRIES)).contains(4);
        assertThat(path.get(Attribute.ACK_TIMEOUT)).contains(Duration.ofNanos(4096L << 19));
        assertThat(heardWithin(11_000)).isEmpty();
    }

    @Test
    void rawServiceIdHasAllThePrivateData() throws IOException {
        listen(PLAIN.withServiceId(-2));

        send(request(PEER_ID).put(8, 8, -2).put(140, filler(92)));

        assertThat(requested().peer().privateData()).isEqualTo(filler(92));
    }

    @Test
    void copyOfTheRequestGetsWhatItsStateCallsFor() throws IOException {
        listen(PLAIN);
        send(request(PEER_ID));
        ConnectRequest request = requested();

        send(request(PEER_ID));
        TestMad wait = hear(MRA);
        assertThat(wait).isEqualTo(new TestMad(MRA, TRANSACTION, wait.sender(), PEER_ID).put(9, 1, 22 << 3));

        request.startAccept(queuePair(), DEFAULTS);
        TestMad reply = hear(REP);
        send(request(PEER_ID));
        assertThat(hear(REP)).isEqualTo(reply);

        send(answer(RTU, reply));
        send(request(PEER_ID));
        assertThat(heard()).isEmpty();
        event(Event.Connected.class);
        assertThat(counter("dropped.duplicates")).isEqualTo(3);
    }

    @Test
    void rejectionIsRepeatedThroughoutTimeWait() throws IOException {
        listen(PLAIN);
        send(request(PEER_ID));
        requested().reject(filler(148));
        TestMad rejection = hear(REJ);
        assertThat(rejection)
                .isEqualTo(new TestMad(REJ, TRANSACTION, rejection.sender(), PEER_ID)
                        .put(10, 2, 28)
                        .put(84, filler(148)));

        assertThat(heardWithin(89_000)).isEmpty();
        send(request(PEER_ID));
        assertThat(hear(REJ)).isEqualTo(rejection);
        assertThat(events()).isEmpty();

        assertThat(heardWithin(1001)).isEmpty();
        send(request(PEER_ID));
        requested();
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({
        "another port, 15, 7, 8",
        "another port space, 13, 0x11, 8",
        "unreliable connection, 43, 2, 9",
        "sender's GID, 71, 9, 12",
        "receiver's GID, 87, 9, 12",
        "partition, 49, 1, 12",
        "MTU 0, 50, 0, 26",
        "MTU 2048, 50, 0x40, 26",
        "MTU 15, 50, 0xF0, 26",
        "header version, 140, 0x10, 28",
        "IP version, 141, 0x60, 28",
        "source address, 159, 9, 28",
        "destination address, 175, 9, 28"
    })
    void wrongRequestIsRejectedUnseen(String what, int offset, int value, int reason) throws IOException {
        listen(PLAIN);

        send(request(PEER_ID).put(offset, 1, value));

        TestMad rejection = hear(REJ);
        TestMad expected = new TestMad(REJ, TRANSACTION, 0, PEER_ID).put(10, 2, reason);
        if (reason == 26) {
            expected.put(9, 1, 1 << 1).put(12, 1, 3 << 4);
        } else if (reason == 28) {
            expected.put(84, "the IP header in the private data is wrong".getBytes(US_ASCII));
        }
        assertThat(rejection).as(what).isEqualTo(expected);
        assertThat(events()).isEmpty();
        assertThat(counter("dropped.requests")).isOne();
    }

    @Test
    void undecidedRequestIsRejectedInTimeOrWithItsListener() throws IOException {
        Acceptor acceptor = listen(PLAIN);
        send(request(1));
        ConnectRequest late = requested();
        assertThat(heardWithin(9_999)).isEmpty();
        assertThat(heardWithin(2)).extracting(TestMad::reason).containsExactly(28L);
        late.startAccept(queuePair(), DEFAULTS);
        assertThat(event(Event.ConnectFailed.class).failure().message()).contains("lapsed");

        send(request(2));
        acceptor.close();

        assertThat(hear(REJ).get(4, 4)).isEqualTo(2);
    }

    @Test
    void withoutAnRtuTheReplyIsRepeatedAndThenWithdrawn() throws IOException {
        listen(PLAIN);
        send(request(PEER_ID));
        requested().startAccept(queuePair(), DEFAULTS.withTimeout(Duration.ofSeconds(1)));
        TestMad reply = hear(REP);

        assertThat(heardWithin(999)).containsExactly(reply, reply, reply);
        assertThat(heardWithin(2))
                .containsExactly(new TestMad(REJ, TRANSACTION, reply.sender(), PEER_ID)
                        .put(8, 1, 2 << 6)
                        .put(9, 1, 8 << 1)
                        .put(10, 2, 4)
                        .put(12, 8, reply.get(28, 8)));
        assertThat(event(Event.ConnectFailed.class).failure().reason()).isEqualTo(Reason.UNREACHABLE);
        send(request(PEER_ID));
        assertThat(hear(REJ))
                .as("for a peer that never had the reply")
                .isEqualTo(new TestMad(REJ, TRANSACTION, reply.sender(), PEER_ID).put(10, 2, 28));
    }

    @Test
    void firstDataStandsInForALostRtu() throws IOException {
        listen(PLAIN);
        QueuePair queuePair = queuePair();
        send(request(PEER_ID));
        requested().startAccept(queuePair, DEFAULTS);
        int psn = (int) hear(REP).get(20, 3);

        ByteBuffer emptyWrite = ByteBuffer.allocate(32).putInt(0x0A00FFFF).putInt(queuePair.number());
        sendPacket(outbox, emptyWrite.putInt(1 << 31 | psn).array());

        event(Event.Connected.class);
        world.runFor(Duration.ofSeconds(2));
        assertThat(packets())
                .singleElement()
                .satisfies(ack -> assertThat(ack[0]).isEqualTo((byte) 0x11));
    }

    @Test
    void peerWithdrawsByItsGuid() throws IOException {
        listen(PLAIN);
        send(request(PEER_ID));
        ConnectRequest request = requested();
        TestMad gaveUp = new TestMad(REJ, TRANSACTION, PEER_ID, 0).put(8, 4, 0x80_10_0004L);

        send(gaveUp.put(12, 8, PEER_GUID + 1));
        assertThat(request.isPending()).isTrue();
        send(gaveUp.put(12, 8, PEER_GUID));
        assertThat(request.isPending()).isFalse();

        send(request(PEER_ID));
        assertThat(events()).isEmpty();
        assertThat(heardWithin(11_000)).isEmpty();
    }

    @Test
    void requestFromAQueuePairThatIsInUseEndsTheOldConnection() throws IOException {
        listen(PLAIN);
        TestMad old = accept(queuePair(), request(PEER_ID));

        send(request(2));

        List<TestMad> messages = heard();
        assertThat(messages).extracting(TestMad::attribute).containsExactly(DREQ, REJ);
        assertThat(messages.getFirst().sender()).isEqualTo(old.sender());
        assertThat(messages.getLast()).isEqualTo(new TestMad(REJ, TRANSACTION, 0, 2).put(10, 2, 10));
        assertThat(event(Event.Disconnected.class).failure().reason()).isEqualTo(Reason.CONNECTION_LOST);

        QueuePair fresh = queuePair();
        accept(fresh, request(3));
        send(request(2));
        assertThat(fresh.state()).as("after a late copy").isEqualTo(QueuePairState.READY_TO_SEND);
    }

    @Test
    void lateCopyOfARefusedRequestSparesTheConnectionThatFollowedIt() throws IOException {
        send(request(1));
        TestMad refusal = hear(REJ);
        listen(PLAIN);
        accept(queuePair(), request(2));

        send(request(1));

        assertThat(heard()).containsExactly(refusal);
        assertThat(events()).isEmpty();
    }

    @Test
    void requestThatItsWithdrawalOvertookStartsNothing() throws IOException {
        listen(PLAIN);
        send(new TestMad(REJ, TRANSACTION, 1, 0).put(8, 4, 0x80_10_0004L).put(12, 8, PEER_GUID));
        accept(queuePair(), request(2));

        send(request(1));

        assertThat(heard()).isEmpty();
        assertThat(events()).isEmpty();
    }

    @Test
    void floodLeavesTheBacklogAndTheLatestRejections() throws IOException {
        listen(PLAIN.withBacklog(4));
        for (int id = 1; id <= 3000; id++) {
            send(request(id));
            assertThat(packets()).hasSize(id <= 4 ? 0 : 1);
        }
        assertThat(counter("dropped.requests")).isEqualTo(2996);
        assertThat(events()).hasSize(4);
        assertThat(heardWithin(10_001)).hasSize(4);
        assertThat(world.isIdle()).as("no timer is left").isTrue();

        send(request(3000 - 1019));
        hear(REJ);
        send(request(3000 - 1020));
        assertThat(requested().isPending()).as("the 1,025th is forgotten").isTrue();
    }

    @Test
    void noMessageInAnyStateFailsTheDevice() throws IOException {
        listen(PLAIN);
        Random random = new Random(1);
        for (int round = 1; round <= 400; round++) {
            QueuePair queuePair = queuePair();
            TestMad first;
            if (random.nextBoolean()) {
                first = startConnect(queuePair, DEFAULTS);
            } else {
                send(request(round));
                requested().startAccept(queuePair, DEFAULTS);
                first = hear(REP);
            }
            for (int step = 0; step < 6; step++) {
                byte[] body = new byte[224];
                random.nextBytes(body);
                TestMad message = new TestMad(MRA + random.nextInt(8), 0, round, first.sender()).put(8, body);
                send(message.attribute() == DREQ ? message.put(8, 3, queuePair.number()) : message);
                if (random.nextInt(8) == 0) {
                    queuePair.disconnect();
                }
            }
            queuePair.close();
            world.runFor(Duration.ofSeconds(66));
            assertThat(events()).noneMatch(Event.DeviceFailed.class::isInstance);
            assertThat(world.isIdle()).isTrue();
            while (inbox.receive() != null) {}
        }
    }
}
