package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Program.ACK_TIMEOUT;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.brief;
import static dev.verbena.roce.wire.TestPacket.NOT_READY;
import static dev.verbena.roce.wire.TestPacket.ack;
import static dev.verbena.roce.wire.TestPacket.nak;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.Attribute;
import dev.verbena.ConnectParameters;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Waiting for a receive, for an acknowledgement, and for a sign of life. */
class TimersTest {
    /** The standard's delay for each RNR timer code. */
    private static final int[] MICROS = {
        655_360, 10, 20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 640, 960, 1280, 1920, 2560, 3840, 5120, 7680, 10_240,
        15_360, 20_480, 30_720, 40_960, 61_440, 81_920, 122_880, 163_840, 245_760, 327_680, 491_520
    };

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    @Test
    void eachNotReadyCodeIsSentAndWaitedFor() throws IOException {
        for (int code = 0; code < MICROS.length; code++) {
            Duration delay = Duration.ofNanos(1000L * MICROS[code]);
            ScriptedConnection link = bench.connect(term(Attribute.NOT_READY_DELAY, delay.minusNanos(code % 2)));
            assertThat(link.answerTo(TestPacket.send(0, NONE))).isEqualTo("nak%02x 0".formatted(NOT_READY | code));
            sendTwo(link);
            // Linux follows with a sequence NAK for the packets behind.
            assertThat(link.tell(nak(0, NOT_READY | code), nak(0, TestPacket.SEQUENCE)))
                    .isEmpty();
            assertThat(link.awaitActivity()).isEqualTo(delay);
            assertThat(brief(link.drain())).startsWith("04 0");
            link.tell(ack(0));
            link.tell(ack(1));
            assertThat(link.completions()).containsExactly("0 SEND 8", "1 SEND 8");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 6})
    void notReadyRetriesRunOutForEachMessageAnew(int retries) throws IOException {
        ScriptedConnection link = bench.connect(term(Attribute.NOT_READY_RETRIES, retries));
        sendTwo(link);
        refuse(link, 0, retries);
        link.tell(ack(0));
        refuse(link, 1, retries);
        link.tell(nak(1, NOT_READY | 1));
        assertThat(link.completions()).containsExactly("0 SEND 8", "1 RECEIVER_NOT_READY");
        link.assertEnded(Reason.RECEIVER_NOT_READY);
    }

    @Test
    void sevenNotReadyRetriesLastForEverAndUseUpNoOthers() throws IOException {
        ScriptedConnection link = bench.connect(term(Attribute.RETRIES, 0));
        sendTwo(link);
        refuse(link, 0, 300);
        assertThat(bench.world.elapsed()).as("with backing off").isGreaterThan(ACK_TIMEOUT);
        assertThat(link.count("wire.not_ready")).isEqualTo(300);
        assertThat(link.awaitActivity()).as("once the peer is silent").isEqualTo(ACK_TIMEOUT);
        assertThat(link.completions()).containsExactly("0 RETRY_EXCEEDED", "1 FLUSHED");
    }

    /** Each refusal comes twice, and must count once. */
    private static void refuse(ScriptedConnection link, int psn, int times) {
        for (int time = 0; time < times; time++) {
            assertThat(link.tell(nak(psn, NOT_READY | 1), nak(psn, NOT_READY | 1)))
                    .isEmpty();
            link.awaitActivity();
            assertThat(brief(link.drain())).startsWith("04 " + psn);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 7})
    void aSilentPeerIsGivenUpAfterItsTimeouts(int retries) throws IOException {
        ScriptedConnection link = bench.connect(term(Attribute.RETRIES, retries));
        sendTwo(link);
        int copies = 0;
        for (link.awaitActivity(); !link.hasEnded(); link.awaitActivity()) {
            List<TestPacket> again = link.drain();
            assertThat(brief(again)).startsWith("04 0");
            assertThat(again.getLast().asksForAck()).isTrue();
            copies++;
        }
        assertThat(copies).isBetween(retries, retries * 100);
        assertThat(link.count("wire.timeouts")).isEqualTo(copies);
        assertThat(bench.world.elapsed())
                .isBetween(ACK_TIMEOUT.multipliedBy(retries + 1L), ACK_TIMEOUT.multipliedBy(retries + 2L));
        assertThat(link.completions()).containsExactly("0 RETRY_EXCEEDED", "1 FLUSHED");
        link.assertEnded(Reason.CONNECTION_LOST);
    }

    @Test
    void theUsualTimeoutOfVerbsLastsAsLongAsOnAnAdapter() throws IOException {
        Duration timeout = Duration.ofNanos(4096L << 14);
        ScriptedConnection link = bench.connect(term(Attribute.ACK_TIMEOUT, timeout));
        // A short round trip makes the retransmissions many, and must not shorten the wait.
        sendTwo(link);
        link.tell(ack(0));
        Duration start = bench.world.elapsed();
        assertThat(bench.world.runUntil(link::hasEnded, Duration.ofMinutes(1))).isTrue();
        assertThat(bench.world.elapsed().minus(start)).isBetween(timeout.multipliedBy(8), timeout.multipliedBy(9));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 7})
    void anEndlessTimeoutSendsAgainAndNeverGivesUp(int retries) throws IOException {
        ScriptedConnection link =
                bench.connect(term(Attribute.ACK_TIMEOUT, Verbena.FOREVER).with(Attribute.RETRIES, retries));
        assertThat(link.queuePair.query().get(Attribute.ACK_TIMEOUT)).contains(Verbena.FOREVER);
        sendTwo(link);
        while (bench.world.elapsed().toMinutes() < 10) {
            assertThat(link.awaitActivity()).isLessThanOrEqualTo(Duration.ofSeconds(1));
            assertThat(brief(link.drain())).startsWith("04 0");
        }
        link.tell(ack(1));
        assertThat(link.completions()).containsExactly("0 SEND 8", "1 SEND 8");
    }

    @Test
    void progressRenewsThePatienceAndOldAcksDoNot() throws IOException {
        ScriptedConnection link = bench.connect(term(Attribute.RETRIES, 1));
        sendTwo(link);
        bench.world.runFor(ACK_TIMEOUT.multipliedBy(3).dividedBy(2));
        for (int round = 0; round < 3; round++) {
            link.tell(ack(0));
            assertThat(link.hasEnded()).isFalse();
            bench.world.runFor(ACK_TIMEOUT.multipliedBy(9).dividedBy(10));
        }
        assertThat(link.completions()).containsExactly("0 SEND 8", "1 RETRY_EXCEEDED");
    }

    @Test
    void anIdleConnectionByHandIsLeftAlone() throws IOException {
        ScriptedConnection link = bench.connect();
        sendTwo(link);
        link.tell(ack(1));
        bench.world.runFor(Duration.ofHours(1));
        assertThat(link.drain()).isEmpty();
        assertThat(link.hasEnded()).isFalse();
    }

    @Test
    void anIdlePeerIsProbedWithAnOldPsnAndGivenUpOnceItIsSilent() throws IOException {
        ScriptedConnection link = new ScriptedConnection(bench, 64);
        Acceptor acceptor = bench.device
                .connectionManager()
                .listen(new InetSocketAddress(bench.address.getAddress(), Mads.SERVICE_PORT));
        link.manage(Mads.request(1, ScriptedConnection.PEER_QUEUE_PAIR, link.mailbox.localAddress(), bench.address));
        acceptor.next(Duration.ZERO).startAccept(link.queuePair, ConnectParameters.defaults());
        link.manage(
                Mads.of(Mads.RTU, hex("00000001 %08x", link.drain().getFirst().intAt(Mads.FIELDS))));
        for (int round = 0; round < 20; round++) {
            assertThat(link.awaitActivity()).isBetween(Duration.ofSeconds(12), Duration.ofSeconds(24));
            assertThat(link.drain().getFirst().bytes)
                    .isEqualTo(hex("0a 00 ffff 00abcdef 80ffffff 0000000000000000 00000000 00000000"));
            link.tell(ack(-1));
        }
        link.awaitActivity();
        assertThat(bench.world.runUntil(link::hasEnded, Duration.ofSeconds(64))).isFalse();
        assertThat(bench.world.runUntil(link::hasEnded, Duration.ofSeconds(2))).isTrue();
        link.assertEnded(Reason.CONNECTION_LOST);
    }

    private static void sendTwo(ScriptedConnection link) {
        link.sends.send(0, link.memory, 0, 8);
        link.sends.send(1, link.memory, 0, 8);
        assertThat(brief(link.flush())).isEqualTo("04 0, 04 1");
    }
}
