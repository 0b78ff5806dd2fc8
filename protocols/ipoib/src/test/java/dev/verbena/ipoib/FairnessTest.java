package dev.verbena.ipoib;

import static dev.verbena.ipoib.Packets.packet;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** F4: four links that always have more to send, in both directions, and a quiet fifth. The test takes the turns, and each costs time. */
class FairnessTest extends Simulated {
    private static final Duration TURN = Duration.ofMillis(20);

    private final List<Ipoib> loops = new ArrayList<>();

    private List<Node> openLinks(int host, IpoibMode mode) throws IOException {
        loops.add(owned.add(Ipoib.on(device(host))));
        List<Node> nodes = List.of(new Node(), new Node(), new Node(), new Node(), new Node());
        for (int network = 0; network < nodes.size(); network++) {
            loops.getLast()
                    .open(
                            options(host, network < 4 ? mode : IpoibMode.CONNECTED)
                                    .withNetwork(network),
                            nodes.get(network));
        }
        nodes.subList(0, 4).forEach(node -> node.flood = packet("10.0.0." + host, "10.0.0." + (3 - host), 100));
        return nodes;
    }

    private void takeTurns(int count) throws IOException {
        for (int turn = 0; turn < count; turn++) {
            for (Ipoib loop : loops) {
                assertThat(loop.poll()).as("the work of a turn").isBetween(1, 16 + 5 * (3 * 64 + 128));
                simulation.runFor(TURN.dividedBy(2));
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void timersConnectsAndAQuietLinkAreServed(IpoibMode mode) throws IOException {
        List<Node> near = openLinks(1, mode);
        List<Node> far = openLinks(2, mode);
        takeTurns(20);

        near.getLast().send(packet("10.0.0.1", "10.0.0.9", 100));
        byte[] ping = near.getLast().send(packet("10.0.0.1", "10.0.0.2", 60_000));
        takeTurns(8);
        assertThat(far.getLast().received)
                .as("after address resolution and a connect")
                .containsExactly(ping);
        byte[] answer = far.getLast().send(packet("10.0.0.2", "10.0.0.1", 60_000));
        takeTurns(2);
        assertThat(near.getLast().received.remove()).isEqualTo(answer);
        takeTurns(160);
        assertThat(near.getLast().received)
                .as("the error of a timer that ran out")
                .hasSize(1);

        LongSummaryStatistics shares = Stream.of(near, far)
                .flatMap(nodes -> nodes.stream().limit(4))
                .mapToLong(node -> node.count("packets_received"))
                .summaryStatistics();
        assertThat(shares.getMin()).isGreaterThan(1000).isGreaterThan(shares.getMax() * 9 / 10);
    }
}
