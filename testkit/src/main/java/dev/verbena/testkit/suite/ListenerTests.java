package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Accepting and serving {@link Connection}s. */
abstract class ListenerTests extends ProviderTestBase {
    private Listener listener;

    @BeforeEach
    void listen() throws RdmaException {
        listener = listen(OPTIONS);
    }

    private static void echo(Connection connection) throws RdmaException {
        MemorySegment buffer = Bytes.blank(KIB);
        for (long length; (length = connection.receive(buffer)) >= 0; ) {
            connection.send(buffer, 0, length);
        }
    }

    private static void assertEchoes(Connection connection, int seed) throws RdmaException {
        connection.send(Bytes.random(KIB, seed));
        assertReceives(connection, Bytes.random(KIB, seed));
    }

    private static ConnectionOptions offering(byte[] privateData) {
        return OPTIONS.withParameters(DEFAULTS.withPrivateData(privateData));
    }

    private Connection connect(ConnectionOptions options) throws RdmaException {
        return keep(client.connect(listener.localAddress(), options));
    }

    @Test
    void eachEndSeesExactlyThePrivateDataOfTheOther() throws Exception {
        byte[] offer = {1, 2, 0, 0};
        byte[] answer = Bytes.array(40, 1);

        Ends ends = ends(offering(offer), offering(answer));

        assertThat(ends.far().peer().privateData()).isEqualTo(offer);
        assertThat(ends.near().peer().privateData()).isEqualTo(answer);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void peerInTheOtherModeIsRejectedWithTheRemedyAndPassedOver(boolean rawListener) throws Exception {
        ConnectionOptions right = rawListener ? OPTIONS.raw() : OPTIONS;
        ConnectionOptions wrong = rawListener ? OPTIONS : OPTIONS.raw();
        listener = listen(right);
        Call<Connection> accepted = Call.start(listener::accept);

        assertFails(Reason.REJECTED, () -> connect(wrong)).hasMessageContaining("raw");

        new Ends(connect(right), keep(accepted.result())).assertWorks();
    }

    @Test
    void acceptEndsAtItsDeadlineOrWhenTheListenerCloses() throws Exception {
        assertFails(Reason.TIMED_OUT, () -> listener.accept(MOMENT));
        Call<Connection> accepting = Call.start(listener::accept).blocked();

        listener.close();

        assertFails(Reason.CLOSED, accepting::result);
    }

    @Test
    void serveHandlesManyClientsAtOnce() throws Exception {
        int clients = 100;
        Call<Boolean> serving = Call.run(() -> listener.serve(ListenerTests::echo));
        CyclicBarrier allConnected = new CyclicBarrier(clients);

        Call.inParallel(clients, number -> {
            try (Connection connection = client.connect(listener.localAddress(), OPTIONS)) {
                allConnected.await(PATIENCE.toSeconds(), TimeUnit.SECONDS);
                for (int round = 0; round < 10; round++) {
                    assertEchoes(connection, 10 * number + round);
                }
            }
        });

        listener.close();
        serving.result();
    }

    @Test
    void serveRejectsBeyondItsLimitUntilAConnectionEnds() throws Exception {
        listener = listen(OPTIONS.withMaxConnections(2));
        Call.run(() -> listener.serve(ListenerTests::echo));
        Connection first = connect(OPTIONS);
        Connection second = connect(OPTIONS);

        assertFails(Reason.REJECTED, () -> connect(OPTIONS)).hasMessageContaining("limit of 2");

        first.close();
        eventually(() -> assertThatNoException().isThrownBy(() -> assertEchoes(connect(OPTIONS), 1)));
        assertEchoes(second, 2);
        listener.close();
    }

    @Test
    void handlerThatFailsCostsItsOwnConnectionOnly() throws Exception {
        Call.run(() -> listener.serve(connection -> {
            if (connection.peekLength(PATIENCE) == 1) {
                throw new RdmaException(Reason.PROTOCOL_ERROR, "a handler fails on purpose");
            }
            echo(connection);
        }));
        Connection good = connect(OPTIONS);
        Connection bad = connect(OPTIONS);

        bad.send(Bytes.blank(1));

        assertFails(Reason.CONNECTION_LOST, () -> bad.receive(Bytes.blank(1)));
        assertEchoes(good, 1);
        listener.close();
    }

    @Test
    void peerThatStopsHalfWayThroughConnectingHoldsUpNoOther() throws Exception {
        byte[] mark = {7};
        Relay relay = fixture.relayTo(listener.localAddress());
        relay.holdAfter(Relay.Direction.TO_CLIENT, 0);
        Call<Connection> accepted = Call.start(() -> {
            Connection next = listener.accept(PATIENCE);
            while (next.peer().privateData().length == 0) {
                next.abort();
                next = listener.accept(PATIENCE);
            }
            return next;
        });
        Call<Connection> stuck = Call.start(() -> client.connect(relay.address(), OPTIONS));
        stuck.until("the acceptance is held back", relay::isHolding);

        ConnectParameters prompt = DEFAULTS.withPrivateData(mark).withTimeout(PATIENCE.dividedBy(2));
        try (Connection good = connect(OPTIONS.withParameters(prompt));
                Connection served = accepted.result()) {
            new Ends(good, served).assertWorks();
        }
        stuck.interrupt();
        assertThat(catchThrowable(stuck::result)).isInstanceOf(RdmaException.class);
    }

    @Test
    void filterRejectsThePeersThatItDoesNotAdmit() throws Exception {
        byte[] password = {4, 2};
        listener = listen(OPTIONS.withFilter(peer -> Arrays.equals(peer.privateData(), password)));
        Call.run(() -> listener.serve(ListenerTests::echo));

        assertFails(Reason.REJECTED, () -> connect(OPTIONS)).hasMessageContaining("does not admit");
        try (Connection admitted = connect(offering(password))) {
            assertEchoes(admitted, 1);
        }
        listener.close();
    }

    @Test
    void flushAndCloseWaitUntilTheMessagesHaveArrived() throws Exception {
        for (boolean closing : List.of(false, true)) {
            Relay relay = fixture.relayTo(listener.localAddress());
            Ends ends = ends(listener, relay.address(), OPTIONS);
            relay.holdAfter(Relay.Direction.TO_SERVER, 0);
            ends.near().send(Bytes.blank(KIB));

            Call<Boolean> waiting =
                    Call.run(closing ? ends.near()::close : ends.near()::flush).blocked();
            relay.release();

            assertThat(waiting.result()).isTrue();
            assertThat(ends.far().receive(Bytes.blank(KIB), Duration.ZERO)).isEqualTo(KIB);
            ends.near().close();
            ends.far().close();
            assertFails(Reason.CLOSED, () -> ends.near().flush());
        }
    }

    enum Stop {
        CLOSE,
        DRAIN_RUNS_OUT,
        INTERRUPT
    }

    @ParameterizedTest
    @EnumSource
    void stoppingEndsServeAndCutsItsConnectionsOff(Stop stop) throws Exception {
        Call<Boolean> serving = Call.run(() -> listener.serve(ListenerTests::echo));
        Connection connection = connect(OPTIONS);
        assertEchoes(connection, 1);

        switch (stop) {
            case CLOSE -> listener.close();
            case DRAIN_RUNS_OUT -> assertThat(listener.drain(MOMENT)).isFalse();
            case INTERRUPT -> serving.interrupt();
        }

        if (stop == Stop.INTERRUPT) {
            assertFails(Reason.INTERRUPTED, serving::result);
        } else {
            serving.result();
        }
        assertFails(Reason.CONNECTION_LOST, () -> connection.receive(Bytes.blank(1)));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void requestThatIsCutOffFailsAndServeOutlastsItsHandler(boolean closesDevice) throws Exception {
        CountDownLatch working = new CountDownLatch(1);
        CountDownLatch mayEnd = new CountDownLatch(1);
        AtomicBoolean ended = new AtomicBoolean();
        Call<Boolean> serving = Call.start(() -> {
            listener.serve(connection -> {
                connection.receive(Bytes.blank(1));
                working.countDown();
                mayEnd.await();
                ended.set(true);
            });
            return ended.get();
        });
        Connection connection = connect(OPTIONS);
        connection.send(Bytes.blank(1));
        working.await();

        if (closesDevice) {
            expectLeaks();
            server.close();
        } else {
            listener.close();
        }

        assertFails(Reason.CONNECTION_LOST, () -> connection.receive(Bytes.blank(1)));
        serving.blocked();
        mayEnd.countDown();
        assertThat(serving.result()).isTrue();
    }

    @Test
    void drainLetsHandlersFinishAndTakesNoNewPeer() throws Exception {
        Call<Boolean> serving = Call.run(() -> listener.serve(ListenerTests::echo));
        Connection connection = connect(OPTIONS);
        assertEchoes(connection, 1);

        Call<Boolean> draining = Call.start(() -> listener.drain(PATIENCE)).blocked();

        assertFails(Reason.CLOSED, listener::accept);
        assertEchoes(connection, 2);
        connection.close();
        assertThat(draining.result()).isTrue();
        serving.result();
    }
}
