package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Limit;
import dev.verbena.Listener;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The messages of a {@link Connection}, and their flow control. */
abstract class MessageTests extends ProviderTestBase {
    private static final ConnectionOptions TINY = OPTIONS.withReceives(4, 64);

    /** The messages of 64 bytes that a peer with {@link #TINY} options holds: in its backlog of 64 KiB, and in its buffers. */
    private static final int HELD = 64 * KIB / 64 + 4;

    @ParameterizedTest
    @CsvSource({"16, 4096, 16, 4096", "1, 1000, 1, 1000", "3, 100000, 64, 999", "2, 777, 5, 200000"})
    void messagesOfAnySizeArriveWholeWhateverTheBuffers(int nearCount, int nearSize, int farCount, int farSize)
            throws Exception {
        Ends ends = ends(OPTIONS.withReceives(nearCount, nearSize), OPTIONS.withReceives(farCount, farSize));
        int piece = Math.min(nearSize, farSize);
        int[] sizes = {0, 1, piece - 1, piece, piece + 1, 0, 2 * piece, 64 * KIB, scaled(MIB) + 1, 3};
        List<Connection> both = List.of(ends.near(), ends.far());

        Call.inParallel(4, thread -> {
            Connection connection = both.get(thread % 2);
            for (int size : sizes) {
                if (thread < 2) {
                    connection.send(Bytes.random(size + 5, size), 5, size);
                } else {
                    MemorySegment received = Bytes.blank(size + 8);
                    assertThat(connection.receive(received)).isEqualTo(size);
                    assertSameBytes(
                            received.asSlice(0, size),
                            Bytes.random(size + 5, size).asSlice(5));
                    assertUntouched(received.asSlice(size));
                }
            }
        });
    }

    @Test
    void senderWaitsForASlowReceiver() throws Exception {
        Ends ends = ends(TINY, TINY);
        Call<Boolean> sender =
                Call.run(() -> sendNumbered(ends.near(), 0, 2000)).blocked();

        receiveNumbered(ends.far(), 0, 2000);

        sender.result();
        ends.assertWorks();
    }

    private static void sendNumbered(Connection connection, int from, int to) throws RdmaException {
        for (int number = from; number < to; number++) {
            connection.send(Bytes.random(64, number));
        }
    }

    private static void receiveNumbered(Connection connection, int from, int to) throws RdmaException {
        for (int number = from; number < to; number++) {
            assertReceives(connection, Bytes.random(64, number));
        }
    }

    @Test
    void timeoutBeforeAMessageBeginsLosesNothing() throws Exception {
        Ends ends = ends(TINY, TINY);
        assertFails(Reason.TIMED_OUT, () -> ends.far().receive(Bytes.blank(64), MOMENT))
                .hasMessageContaining(ends.far().peer().toString());
        sendNumbered(ends.near(), 0, HELD);
        assertFails(Reason.TIMED_OUT, () -> ends.near().send(Bytes.blank(64), 0, 64, MOMENT));

        receiveNumbered(ends.far(), 0, HELD);
        sendNumbered(ends.near(), HELD, HELD + 4);
        receiveNumbered(ends.far(), HELD, HELD + 4);
    }

    @ParameterizedTest
    @CsvSource({"8, 8", "8, 3000", "0, 1", "5000, 5000"})
    void clientPipelines64KibBeforeItReadsAReply(int requestSize, int replySize) throws Exception {
        int count = scaled(64 * KIB / Math.max(requestSize, 8));
        Ends ends = ends();
        Call<Boolean> serving = Call.run(() -> {
            for (int number = 0; number < count; number++) {
                assertReceives(ends.far(), Bytes.random(requestSize, number));
                ends.far().send(Bytes.random(replySize, -number));
            }
        });

        for (int number = 0; number < count; number++) {
            ends.near().send(Bytes.random(requestSize, number));
        }
        for (int number = 0; number < count; number++) {
            assertReceives(ends.near(), Bytes.random(replySize, -number));
        }
        serving.result();
    }

    @Test
    void peerThatMakesNoCallHolds64KibAndKeepsThemPastTheClose() throws Exception {
        int count = scaled(64 * KIB);
        Ends ends = ends();
        for (int number = 0; number < count; number++) {
            ends.near().send(Bytes.random(1, number));
        }
        ends.near().close();

        for (int number = 0; number < count; number++) {
            assertReceives(ends.far(), Bytes.random(1, number));
        }
        assertThat(ends.far().receive(Bytes.blank(1))).isEqualTo(-1);
    }

    @Test
    void closeReportsMessagesThatDidNotArriveUnlessACallHasAlready() throws Exception {
        ConnectionOptions hasty = OPTIONS.withTimeout(MOMENT);
        Listener listener = listen(OPTIONS);
        for (boolean flushes : List.of(false, true)) {
            Relay relay = fixture.relayTo(listener.localAddress());
            Ends ends = ends(listener, relay.address(), hasty);
            relay.holdAfter(Relay.Direction.TO_SERVER, 0);
            ends.near().send(Bytes.blank(KIB));

            if (flushes) {
                assertThatThrownBy(ends.near()::flush).isInstanceOf(RdmaException.class);
            } else {
                assertThatThrownBy(ends.near()::close)
                        .isInstanceOf(UncheckedIOException.class)
                        .hasCauseInstanceOf(RdmaException.class)
                        .hasMessageContaining("cannot deliver the last messages to "
                                + ends.near().peer());
            }
            ends.near().close();
            assertFails(Reason.CLOSED, () -> ends.near().receive(Bytes.blank(1)));
            ends.far().abort();
        }
    }

    @Test
    void closeIsSilentOnceThePeerHasClosedWithEverything() throws Exception {
        Ends ends = ends();
        sendNumbered(ends.near(), 0, 1);
        assertThat(ends.far().peekLength(PATIENCE)).isEqualTo(64);
        ends.far().close();
        assertThat(ends.near().receive(Bytes.blank(1))).isEqualTo(-1);

        ends.near().flush();
        ends.near().close();
    }

    @Test
    void closingTheDeviceClosesItsConnectionsInOrder() throws Exception {
        Ends ends = ends();
        sendNumbered(ends.near(), 0, 20);
        expectLeaks();

        client.close();

        receiveNumbered(ends.far(), 0, 20);
        assertThat(ends.far().receive(Bytes.blank(1), Duration.ofMinutes(1))).isEqualTo(-1);
    }

    @Test
    void sendThatGivesUpInMidMessageDeliversNothing() throws Exception {
        Ends ends = ends(TINY, TINY);
        sendNumbered(ends.near(), 0, 2);
        assertFails(Reason.TIMED_OUT, () -> ends.near().send(Bytes.random(MIB, 1), 0, MIB, MOMENT));
        Call<Boolean> sender = Call.run(() -> sendNumbered(ends.near(), 2, 4));

        for (int number = 0; number < 4; number++) {
            assertThat(ends.far().receive()).isEqualTo(Bytes.array(64, number));
        }
        sender.result();
        ends.assertWorks();
    }

    @Test
    void closeAfterHalfAMessageNeverPassesForAnEnd() throws Exception {
        Ends ends = ends(TINY, TINY);
        assertFails(Reason.TIMED_OUT, () -> ends.near().send(Bytes.random(MIB, 1), 0, MIB, MOMENT));

        ends.near().close();

        assertFails(Reason.CONNECTION_LOST, () -> ends.far().receive(Bytes.blank(MIB)));
    }

    @Test
    void arraysAndBuffersAreMessagesToo() throws Exception {
        Ends ends = ends();
        byte[] bytes = Bytes.array(100, 1);
        ByteBuffer direct =
                ByteBuffer.allocateDirect(100).put(bytes).position(10).limit(30);
        ends.near().send(bytes);
        ends.near().send(bytes, 10, 20);
        ends.near().send(direct);
        ends.near().send(new byte[0]);
        ends.near().close();

        assertThat(direct.position()).isEqualTo(30);
        assertThat(ends.far().receive()).isEqualTo(bytes);
        byte[] array = new byte[50];
        assertThat(ends.far().receive(array)).isEqualTo(20);
        assertThat(ByteBuffer.wrap(array, 0, 20)).isEqualTo(ByteBuffer.wrap(bytes, 10, 20));
        ByteBuffer target = ByteBuffer.allocate(50).position(31);
        assertFails(Reason.MESSAGE_TOO_LONG, () -> ends.far().receive(target));
        assertThat(ends.far().receive(target.position(5))).isEqualTo(20);
        assertThat(target.flip().position(5)).isEqualTo(ByteBuffer.wrap(bytes, 10, 20));
        assertThat(ends.far().receive()).isEmpty();
        assertThat(ends.far().receive()).isNull();
        assertThat(ends.far().receive(target)).isEqualTo(-1);
        assertThat(target.position()).isEqualTo(5);
    }

    @ParameterizedTest
    @ValueSource(ints = {10, 5000})
    void messageThatDoesNotFitIsKept(int size) throws Exception {
        Ends ends = ends(TINY, TINY);
        Call<Boolean> sender = Call.run(() -> ends.near().send(Bytes.random(size, 1)));
        MemorySegment tooSmall = Bytes.blank(size - 1);

        assertFails(Reason.MESSAGE_TOO_LONG, () -> ends.far().receive(tooSmall))
                .hasMessageContainingAll(" " + size, " " + (size - 1));

        assertUntouched(tooSmall);
        assertThat(ends.far().peekLength(PATIENCE)).isEqualTo(size);
        assertReceives(ends.far(), Bytes.random(size, 1));
        sender.result();
    }

    @Test
    void messagesOutliveTheCloseOfTheirSender() throws Exception {
        Ends ends = ends(TINY, TINY);
        sendNumbered(ends.near(), 0, 4);

        ends.near().close();

        until("the peer sees the end", () -> !ends.far().isConnected());
        receiveNumbered(ends.far(), 0, 4);
        assertThat(ends.far().receive(Bytes.blank(1))).isEqualTo(-1);
        assertThat(ends.far().peekLength(PATIENCE)).isEqualTo(-1);
        assertFails(Reason.DISCONNECTED, () -> ends.far().send(Bytes.blank(1)));
        assertFails(Reason.CLOSED, () -> ends.near().receive(Bytes.blank(1)));
    }

    /** The receiver's credits cross the sender's close, which must not cut off what is still on its way. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sendThenCloseDeliversEverything(boolean serverSends) throws Exception {
        ConnectionOptions options = OPTIONS.withReceives(8, 64 * KIB);
        MemorySegment message = Bytes.random(MIB, 1);
        for (int round = 0; round < scaled(50); round++) {
            Ends ends = ends(options, options);
            Call<Boolean> sending = Call.run(() -> {
                try (Connection sender = serverSends ? ends.far() : ends.near()) {
                    sender.send(message);
                    sendNumbered(sender, 0, 20);
                }
            });

            try (Connection receiver = serverSends ? ends.near() : ends.far()) {
                assertReceives(receiver, message);
                receiveNumbered(receiver, 0, 20);
                assertThat(receiver.receive(Bytes.blank(1))).isEqualTo(-1);
            }
            sending.result();
        }
    }

    @Test
    void closeFailsTheCallsThatWaitInOtherThreads() throws Exception {
        Ends ends = ends(TINY, TINY);
        sendNumbered(ends.near(), 0, HELD);
        List<Call<Boolean>> waiters = List.of(
                Call.run(() -> ends.near().receive(Bytes.blank(1))).blocked(),
                Call.run(() -> ends.near().receive(Bytes.blank(1))).blocked(),
                Call.run(() -> ends.near().send(Bytes.blank(1))).blocked());

        ends.near().close();

        waiters.forEach(waiter -> assertFails(Reason.CLOSED, waiter::result));
    }

    @Test
    void rawMessageIsOnePlainSend() throws Exception {
        Region received = far.postReceives(1, 200);
        Connection raw = connectToBareQueuePair(OPTIONS.raw().withReceives(2, 100), _ -> DEFAULTS);
        assertPadded(far.peer().privateData(), new byte[0]);

        assertOneTooMany(Limit.MESSAGE_SIZE, 100, () -> raw.send(Bytes.blank(101)));
        raw.send(Bytes.random(100, 1));
        far.assertReceived(0, 100);
        assertHoldsOnly(received, 0, Bytes.random(100, 1));

        // The server has no receive posted now, so a credit would end the connection.
        for (int number = 0; number < 10; number++) {
            far.sends.sendInline(number, Bytes.random(64, number), 0, 64);
            far.assertAllSucceed(1);
            receiveNumbered(raw, number, number + 1);
        }
        assertThat(raw.isConnected()).isTrue();
    }

    @Test
    void bareServerIsNotTakenForOneWithFlowControl() {
        assertFails(Reason.PROTOCOL_ERROR, () -> connectToBareQueuePair(OPTIONS, _ -> DEFAULTS))
                .hasMessageContaining("raw()");
    }

    @Test
    void peerThatBreaksTheRulesOfFlowControlLosesTheConnection() throws Exception {
        Connection connection = connectToBareQueuePair(OPTIONS, peer -> DEFAULTS.withPrivateData(peer.privateData()));

        far.ping(1);

        assertFails(Reason.PROTOCOL_ERROR, () -> connection.receive(Bytes.blank(8)));
        assertThat(connection.isConnected()).isFalse();
    }

    /** The kernel disconnects an adapter's queue pair in order when its process is killed. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void disconnectIsAFailureUnlessAClosePieceCameFirst(boolean closes) throws Exception {
        Connection connection = connectToBareQueuePair(OPTIONS, peer -> DEFAULTS.withPrivateData(peer.privateData()));

        far.sends.sendInline(1, MemorySegment.ofArray(new byte[] {(byte) (closes ? 4 : 3), 0, 0, 0, 0, 0, 0, 0}), 0, 8);
        far.assertAllSucceed(1);
        far.queuePair.disconnect();

        if (closes) {
            assertThat(connection.receive(Bytes.blank(8))).isEqualTo(-1);
        } else {
            assertFails(Reason.CONNECTION_LOST, () -> connection.receive(Bytes.blank(8)))
                    .hasMessageContaining("without closing");
        }
    }

    @Test
    void serverOfAnotherVersionIsNamedAsSuch() {
        assertFails(Reason.PROTOCOL_ERROR, () -> connectToBareQueuePair(OPTIONS, MessageTests::greetAsVersion1))
                .hasMessageContaining("versions 1 and 2");
    }

    private static ConnectParameters greetAsVersion1(PeerInfo peer) {
        byte[] greeting = peer.privateData();
        greeting[4] = 1;
        return DEFAULTS.withPrivateData(greeting);
    }

    private Connection connectToBareQueuePair(ConnectionOptions options, Function<PeerInfo, ConnectParameters> answer)
            throws Exception {
        Call<Connection> connecting = Call.start(() -> client.connect(acceptor.localAddress(), options));
        ConnectRequest request = acceptor.next(PATIENCE);
        request.accept(far.queuePair, answer.apply(request.peer()));
        return keep(connecting.result());
    }
}
