package dev.verbena.roce.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attributes;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** When the ACK of a Write waits for the program's answer. */
class WritePingPongTest {
    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    private ScriptedConnection peer;
    private RemoteRegion target;

    /** Plays two rounds, after which the program is known to answer at once. */
    @BeforeEach
    void takeTurns() throws IOException {
        peer = new ScriptedConnection(bench, 64);
        peer.connect(peer.mailbox.localAddress(), ScriptedConnection.PEER_QUEUE_PAIR, Attributes.none());
        target = peer.share(0, 8, Access.REMOTE_WRITE);
        assertThat(answer()).isEqualTo("0a 0");
        assertThat(peer.answerTo(write(0), TestPacket.ack(0))).isEqualTo("ack 0");
        assertThat(answer()).isEqualTo("0a 1");
    }

    private TestPacket write(int psn) {
        return TestPacket.write(psn, target, 0, new byte[8]);
    }

    private String answer() {
        peer.sends.write(1, peer.memory, 8, 8, ScriptedConnection.PEERS_REGION, 0);
        return ScriptedConnection.brief(peer.flush());
    }

    @Test
    void theAckFollowsTheAnswer() {
        assertThat(peer.answerTo(TestPacket.ack(1), write(1))).isEmpty();
        assertThat(answer()).isEqualTo("0a 2, ack 1");
    }

    @Test
    void aLateAnswerCostsThePeerOneShortWait() {
        assertThat(peer.answerTo(TestPacket.ack(1), write(1))).isEmpty();
        assertThat(peer.awaitActivity()).isEqualTo(Duration.ofNanos(50_000));
        assertThat(ScriptedConnection.brief(peer.drain())).isEqualTo("ack 1");
        assertThat(answer()).isEqualTo("0a 2");
        assertThat(peer.answerTo(TestPacket.ack(2), write(2))).isEqualTo("ack 2");
    }

    @Test
    void noAckWaitsWhileThisSideWaitsForOne() {
        assertThat(peer.answerTo(write(1))).isEqualTo("ack 1");
    }

    @Test
    void aSecondWriteIsAcknowledgedAtOnce() {
        assertThat(peer.answerTo(TestPacket.ack(1), write(1))).isEmpty();
        assertThat(peer.answerTo(write(2))).isEqualTo("ack 2");
    }

    @Test
    void anEndingQueuePairSendsTheAck() {
        assertThat(peer.answerTo(TestPacket.ack(1), write(1))).isEmpty();
        peer.queuePair.close();
        assertThat(ScriptedConnection.brief(peer.drain())).isEqualTo("ack 1");
    }
}
