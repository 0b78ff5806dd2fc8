package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Listener;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Peers that are half-way in or out are bounded in number, and none loses data for that. */
class CrowdLimitsTest {
    /** Offers a ready-to-receive message, so the connection is not up until that comes. */
    private static final String PEER_TO_PEER = "1002 0004 8010 8010";

    @AutoClose
    private final Bench bench = new Bench(SimulationOptions.seeded(1).withBufferSize(1000));

    CrowdLimitsTest() throws IOException {}

    /** A simulated socket, like one of NIO, cannot tell what the peer has acknowledged. */
    @Test
    void rejectedConnectionsLingerUpTo1024AndEndedOnesThatMayHoldDataBeyond() throws IOException {
        QueuePairOptions lean =
                QueuePairOptions.reliable(bench.device.createCompletionQueue(1)).withDepths(1, 1);
        for (int count = 1; count <= 1025; count++) {
            acceptAndClose(lean);
            bench.call(Mpa.request("0001 0000"));
            bench.nextRequest().reject("no");
            bench.world.settle();

            assertThat(bench.world.openSockets()).as("with the listener").isEqualTo(1 + count + Math.min(count, 1024));
        }

        bench.connect(bench.newApplication());
        bench.world.runFor(Duration.ofSeconds(5));
        assertThat(bench.world.openSockets())
                .as("the peers of ended ones may be paused")
                .isEqualTo(2 + 1025);
        bench.world.runFor(Duration.ofSeconds(145));
        assertThat(bench.world.openSockets()).isEqualTo(2);
    }

    @Test
    void with8192ThatMayHoldDataNewConnectionsFailAndNoneIsGivenUp() throws IOException {
        Application last = bench.newApplication();
        bench.connect(last);
        QueuePairOptions lean =
                QueuePairOptions.reliable(bench.device.createCompletionQueue(1)).withDepths(1, 1);
        for (int count = 0; count < 8192; count++) {
            acceptAndClose(lean);
        }
        last.queuePair.disconnect();
        bench.world.settle();
        assertThat(bench.world.openSockets()).as("with the listener").isEqualTo(1 + 8193);

        assertThatThrownBy(() -> acceptAndClose(lean))
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.OUT_OF_RESOURCES));
        QueuePair client = bench.device.defaultDomain().createQueuePair(lean);
        assertThatThrownBy(
                        () -> bench.device.connectionManager().connect(client, bench.acceptor.localAddress(), DEFAULTS))
                .hasMessageContaining("8192 closed connections");

        bench.world.runFor(Duration.ofSeconds(150));
        acceptAndClose(lean);
    }

    private void acceptAndClose(QueuePairOptions options) throws IOException {
        bench.call(Mpa.request("0001 0000"));
        try (QueuePair queuePair = bench.device.defaultDomain().createQueuePair(options)) {
            bench.nextRequest().accept(queuePair, DEFAULTS);
        }
    }

    @Test
    void aListenerWith128SlowPeersTakesTheNextAfterASecond() throws Exception {
        Listener listener = bench.device.listen(
                new InetSocketAddress(bench.acceptor.localAddress().getAddress(), 0),
                ConnectionOptions.defaults().raw());
        Future<Connection> accepted = bench.world.start("server", listener::accept);
        List<ScriptedPeer> peers = new ArrayList<>();
        while (peers.size() < 129) {
            peers.add(new ScriptedPeer(bench.world, bench.peers.connect(listener.localAddress())));
            peers.getLast().send(Mpa.request(PEER_TO_PEER));
        }
        for (ScriptedPeer slow : peers.subList(0, 128)) {
            assertThat(slow.nextFrame(Mpa.REPLY_KEY).has(Mpa.REJECT)).isFalse();
        }
        bench.world.runFor(Duration.ofMillis(999));
        peers.forEach(ScriptedPeer::expectSilence);

        bench.world.runFor(Duration.ofMillis(2));

        peers.getFirst().expectEnd();
        peers.get(1).expectSilence();
        assertThat(peers.getLast().nextFrame(Mpa.REPLY_KEY).has(Mpa.REJECT)).isFalse();
        peers.getLast().send(Segment.write(1, 0, Bytes.NONE));
        assertThat(accepted.get().isConnected()).isTrue();
    }
}
