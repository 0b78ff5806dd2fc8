package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.SIDR_REP;
import static dev.verbena.roce.cm.TestMad.SIDR_REQ;
import static dev.verbena.roce.cm.TestMad.filler;
import static dev.verbena.roce.cm.TestMad.ipHeader;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.verbena.AcceptorOptions;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.DatagramService;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SidrTest extends ScriptedPeerTestBase {
    private static final long SERVICE = 0x01111C06;

    private TestMad startLookUp(ConnectParameters parameters) {
        manager.startLookUp(new InetSocketAddress(peer, PORT), parameters, device.events());
        return hear(SIDR_REQ);
    }

    private TestMad lookUp(long id) {
        return new TestMad(SIDR_REQ, TRANSACTION, id, 0xFFFF0000L)
                .put(8, 8, SERVICE)
                .put(16, ipHeader(peer, 40_000, own));
    }

    private static TestMad status(TestMad request, int status) {
        return new TestMad(SIDR_REP, request.transaction(), request.sender(), (long) status << 24)
                .put(12, 8, request.get(8, 8));
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 6})
    void ownLookUpHasTheStandardsBytes(int version) throws IOException {
        useIpVersion(version);

        TestMad request = startLookUp(DEFAULTS.withPrivateData(filler(180)));

        assertThat(request)
                .isEqualTo(new TestMad(SIDR_REQ, request.transaction(), request.sender(), 0xFFFF0000L)
                        .put(8, 8, SERVICE)
                        .put(16, ipHeader(own, (int) request.get(18, 2), peer))
                        .put(52, filler(180)));
        TestMad found = status(request, 0)
                .put(8, 3, PEER_QUEUE_PAIR)
                .put(20, 4, 0x71727374)
                .put(96, filler(136));
        send(found);
        send(found);
        DatagramService service = event(Event.ServiceFound.class).service();
        assertThat(service.queuePair()).isEqualTo(PEER_QUEUE_PAIR);
        assertThat(service.queueKey()).isEqualTo(0x71727374);
        assertThat(service.privateData()).isEqualTo(filler(136));
        assertThat(heardWithin(11_000)).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"1, REFUSED", "2, REJECTED", "3, REJECTED", "255, REJECTED"})
    void statusBecomesAReason(int status, Reason reason) {
        send(status(startLookUp(DEFAULTS), status));

        assertThat(event(Event.LookUpFailed.class).failure().reason()).isEqualTo(reason);
    }

    @Test
    void lookUpIsRepeatedUntilItsDeadlineAndHearsOnlyItsPeer() throws IOException {
        TestMad request = startLookUp(DEFAULTS.withTimeout(Duration.ofSeconds(1)));

        send(world.addHost("192.0.2.3").bind(4791), status(request, 0));

        assertThat(heardWithin(999)).containsExactly(request, request, request);
        assertThat(events()).isEmpty();
        assertThat(heardWithin(2)).isEmpty();
        assertThat(event(Event.LookUpFailed.class).failure().reason()).isEqualTo(Reason.UNREACHABLE);
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 6})
    void answerHasTheStandardsBytesAndIsRepeatedForACopy(int version) throws IOException {
        useIpVersion(version);
        listen(AcceptorOptions.defaults().forDatagrams());
        QueuePair queuePair = device.defaultDomain().createQueuePair(QueuePairOptions.datagram(completions));
        TestMad asked = lookUp(PEER_ID).put(52, filler(180));
        send(asked);
        send(asked);
        ConnectRequest request = requested();
        assertThat(request.peer().privateData()).isEqualTo(filler(180));
        assertThatIllegalStateException()
                .isThrownBy(() -> request.answer(queuePair, new byte[0]))
                .withMessageContaining("INIT");
        assertThatIllegalStateException()
                .isThrownBy(() -> request.startAccept(queuePair(), DEFAULTS))
                .withMessageContaining("answer()");
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, 0x01234567));

        request.answer(queuePair, filler(136));
        send(asked);

        TestMad found = status(asked, 0)
                .put(8, 3, queuePair.number())
                .put(20, 4, 0x01234567)
                .put(96, filler(136));
        assertThat(heardWithin(11_000)).containsExactly(found, found);
        assertThat(events()).isEmpty();
    }

    @Test
    void eachRefusalHasItsStatus() throws IOException {
        listen(AcceptorOptions.defaults());
        send(lookUp(1).put(8, 8, 0x01061C06));
        assertThat(hear(SIDR_REP)).isEqualTo(status(lookUp(1).put(8, 8, 0x01061C06), 1));

        listen(AcceptorOptions.defaults().forDatagrams().withBacklog(1));
        send(lookUp(2).put(17, 1, 0x60));
        assertThat(hear(SIDR_REP)).isEqualTo(status(lookUp(2), 2));

        send(lookUp(3));
        requested().reject(filler(136));
        assertThat(hear(SIDR_REP)).isEqualTo(status(lookUp(3), 2).put(96, filler(136)));

        send(lookUp(4));
        send(lookUp(5));
        assertThat(hear(SIDR_REP).get(0, 5)).as("beyond the backlog").isEqualTo(5 << 8 | 2);
        assertThat(heardWithin(10_001)).extracting(late -> late.get(0, 5)).containsExactly(4L << 8 | 2);
    }
}
