package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.DREP;
import static dev.verbena.roce.cm.TestMad.DREQ;
import static dev.verbena.roce.cm.TestMad.REP;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.AcceptorOptions;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DisconnectTest extends ScriptedPeerTestBase {
    private QueuePair queuePair;
    private long id;
    private long psn;

    private void establish(boolean active) throws RdmaException {
        queuePair = queuePair();
        listen(AcceptorOptions.defaults());
        TestMad first = active ? connect(queuePair) : accept(queuePair, request(PEER_ID));
        id = first.sender();
        psn = first.get(active ? 44 : 20, 3);
    }

    private TestMad disconnect() {
        return new TestMad(DREQ, 77, PEER_ID, id).put(8, 3, queuePair.number());
    }

    @ParameterizedTest
    @CsvSource({"true, 4", "false, 4", "true, 6", "false, 6"})
    void ownDisconnectIsRepeatedUntilAnswered(boolean active, int version) throws IOException {
        useIpVersion(version);
        establish(active);

        queuePair.disconnect();

        TestMad request = hear(DREQ);
        assertThat(request)
                .isEqualTo(new TestMad(DREQ, request.transaction(), id, PEER_ID)
                        .put(8, 3, PEER_QUEUE_PAIR)
                        .put(12, "VRBN".getBytes(US_ASCII))
                        .put(17, 3, psn));
        assertThat(heardWithin(101)).containsExactly(request);
        send(answer(DREP, request));
        send(answer(DREP, request));
        assertThat(heardWithin(6000)).isEmpty();
    }

    @Test
    void unansweredDisconnectOutlastsACutOfAMinuteAndIsThenGivenUp() throws IOException {
        establish(true);
        queuePair.close();

        assertThat(heardWithin(4500)).hasSize(13);
        heardWithin(59_500);
        assertThat(heardWithin(1000)).isNotEmpty();
        assertThat(heardWithin(60_000)).isEmpty();
        assertThat(world.isIdle()).isTrue();
    }

    @Test
    void closingTheDeviceWaitsBrieflyForAnAnswer() throws IOException {
        establish(true);
        Duration before = world.elapsed();

        device.close();

        assertThat(world.elapsed().minus(before)).isEqualTo(Duration.ofMillis(800));
        assertThat(heard()).extracting(TestMad::attribute).containsExactly(DREQ, DREQ, DREQ, DREQ);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void eachCopyOfThePeersDisconnectIsAnswered(boolean active) throws IOException {
        establish(active);

        for (int copy = 0; copy < 2; copy++) {
            send(disconnect());
            assertThat(hear(DREP)).isEqualTo(new TestMad(DREP, 77, id, PEER_ID));
        }

        assertThat(event(Event.Disconnected.class).failure().reason()).isEqualTo(Reason.DISCONNECTED);
        assertThat(heardWithin(6000)).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "0, DISCONNECTED",
        "1, CONNECTION_LOST",
        "2, ACCESS_VIOLATION",
        "5, PROTOCOL_ERROR",
        "255, CONNECTION_LOST"
    })
    void causeOfAVerbenaPeerIsPassedOn(int cause, Reason reason) throws IOException {
        establish(true);

        send(disconnect().put(12, "VRBN".getBytes(US_ASCII)).put(16, 1, cause));

        assertThat(event(Event.Disconnected.class).failure().reason()).isEqualTo(reason);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void crossingDisconnectsAnswerEachOther(boolean active) throws IOException {
        establish(active);
        queuePair.disconnect();
        hear(DREQ);

        send(disconnect());

        assertThat(heardWithin(6000)).containsExactly(new TestMad(DREP, 77, id, PEER_ID));
        event(Event.Disconnected.class);
    }

    @Test
    void disconnectThatNamesAnythingWronglyEndsNothing() throws IOException {
        establish(true);

        send(disconnect().put(8, 3, queuePair.number() ^ 1));
        assertThat(heard()).isEmpty();
        send(disconnect().put(0, 4, 1));
        assertThat(hear(DREP)).isEqualTo(new TestMad(DREP, 77, id, 1));
        send(world.addHost("192.0.2.3").bind(4791), disconnect());
        send(new TestMad(DREP, 77, PEER_ID, id));

        assertThat(queuePair.state()).isEqualTo(QueuePairState.READY_TO_SEND);
    }

    @Test
    void disconnectAfterALostRtuIsAnOrderlyEnd() throws IOException {
        listen(AcceptorOptions.defaults());
        queuePair = queuePair();
        send(request(PEER_ID));
        requested().startAccept(queuePair, DEFAULTS);
        id = hear(REP).sender();

        send(disconnect());

        hear(DREP);
        assertThat(events()).hasExactlyElementsOfTypes(Event.Connected.class, Event.Disconnected.class);
    }

    @Test
    void lateCopyOfTheRequestStartsNothingAfterTheEnd() throws IOException {
        establish(false);
        send(disconnect());
        hear(DREP);
        event(Event.Disconnected.class);

        send(request(PEER_ID));

        assertThat(events()).isEmpty();
        accept(queuePair(), request(2));
    }
}
