package dev.verbena.ipoib;

import static dev.verbena.ipoib.IpoibMode.CONNECTED;
import static dev.verbena.ipoib.IpoibMode.DATAGRAM;
import static dev.verbena.ipoib.Packets.hex;
import static dev.verbena.ipoib.Packets.packet;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HexFormat;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a link does with one more than it has room for. */
class LimitsTest extends Simulated {
    @Test
    void aLinkHas64AddressesAndPeers() throws IOException {
        IpoibOptions growing = IpoibOptions.defaults().withNetwork(63);
        for (int index = 1; index <= 64; index++) {
            growing = growing.addingAddress("10.0.0." + (100 + index) + "/24").addingPeer(addressOf(1 + index));
        }
        IpoibOptions full = growing;

        assertThatThrownBy(() -> full.addingAddress("10.0.0.1/24")).hasMessage("a link has at most 64 addresses");
        assertThatThrownBy(() -> full.addingPeer(addressOf(66))).hasMessage("a link has at most 64 peers");
        assertThatThrownBy(() -> full.withNetwork(64)).hasMessage("a network has a number from 0 to 63, not 64");

        Node a = start(1, full);
        Node b = start(65, options(65, DATAGRAM).withNetwork(63).addingPeer(addressOf(1)));
        assertCarries(b, packet("10.0.0.65", "10.0.0.164", 100), a);
    }

    private void report(Node from, String kind, int group) {
        from.send(packet("10.0.0.2", "239.1.2." + group, 2, hex(kind + "000000 ef0102%02x".formatted(group))));
        pass(1);
    }

    @Test
    void aGroupBeyondTheLimitIsRefusedUntilOneIsLeft() throws IOException {
        Node a = start(1, DATAGRAM);
        Node b = start(2, DATAGRAM);
        // Broadcast, all hosts, all nodes, and one for each of its two IPv6 addresses.
        int room = 128 - 5;
        IntStream.rangeClosed(1, room).forEach(group -> report(b, "16", group));
        assertThat(b.count("groups_refused")).isZero();

        report(b, "16", room + 1);

        assertThat(b.count("groups_refused")).isOne();
        assertCarries(a, packet("10.0.0.1", "239.1.2." + room, 100), b);
        report(b, "17", 1);
        report(b, "16", room + 1);
        assertCarries(a, packet("10.0.0.1", "239.1.2." + (room + 1), 100), b);
    }

    @Test
    void packetsWaitUpToTheRoomOfTheirNeighbourAndOfAll() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        for (int absent = 1; absent <= 16; absent++) {
            byte[] packet = packet("10.0.0.1", "10.0.0." + (100 + absent), 32 * 1024);
            IntStream.range(0, 9).forEach(_ -> a.send(packet));
            simulation.runFor(Duration.ofMillis(1));
            assertThat(a.count("dropped.unresolved")).as("the ninth of each").isEqualTo(absent);
        }

        a.send(packet("10.0.0.1", "10.0.0.117", 100));

        pass(2);
        assertThat(a.count("dropped.unresolved")).isEqualTo(17);
        assertThat(a.received).isEmpty();
        pass(2);
        assertThat(a.received).as("host unreachable").isNotEmpty().allMatch(error -> error[20] == 3 && error[21] == 1);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 60_000), b);
    }

    /** Each call comes in the name of another interface of host 3. */
    private QueuePair call(CompletionQueue completions, int number) throws IOException {
        QueuePair queuePair = owned.add(device(3)
                .defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withDepths(1, 1)));
        device(3)
                .connectionManager()
                .connect(
                        queuePair,
                        new InetSocketAddress(addressOf(1), 4391),
                        ConnectParameters.defaults().withPrivateData(hex("%08x 0000fff4".formatted(1000 + number))));
        return queuePair;
    }

    @Test
    void beyond256ConnectionsANeighbourGetsDatagrams() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        CompletionQueue completions = owned.add(device(3).createCompletionQueue(1));
        QueuePair first = call(completions, 0);
        for (int number = 1; number < 256; number++) {
            call(completions, number);
        }

        assertThat(assertThrows(RdmaException.class, () -> call(completions, 256))
                        .reason())
                .isEqualTo(Reason.REJECTED);
        a.send(packet("10.0.0.1", "10.0.0.2", 60_000));
        assertThat(HexFormat.of().formatHex(next(a), 20, 28)).as("too big").matches("0304....00000ffc");
        assertThat(a.link.counters()).containsEntry("connections_open", 256L).containsEntry("connections_failed", 3L);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 4092), b);

        first.close();
        pass(5);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 100), b);
        pass(1);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 60_000), b);
    }

    @Test
    void theLongestIdleConnectionGivesWayWhenAllPlacesAreTaken() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        CompletionQueue completions = owned.add(device(3).createCompletionQueue(1));
        QueuePair first = call(completions, 0);
        pass(1);
        for (int number = 1; number < 256; number++) {
            call(completions, number);
        }
        pass(61);
        assertThat(first.failure()).isEmpty();
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 60_000), b);
        assertThat(first.failure()).isPresent();
        assertThat(a.count("connections_open")).isEqualTo(256);
    }

    @ParameterizedTest
    @CsvSource({"DATAGRAM, 5", "CONNECTED, 16"})
    void aLinkTakesAllItsMemoryAsItOpens(IpoibMode mode, int mebibytes) throws IOException {
        Node a = start(1, mode);
        Node b = start(2, mode);
        long atFirst = device(1).counters().get("regions.registered_bytes");

        IntStream.range(0, 20).forEach(_ -> assertCarries(a, packet("10.0.0.1", "10.0.0.2", a.link.mtu()), b));

        assertThat(atFirst / 1048576.0).isCloseTo(mebibytes, within(0.5));
        assertThat(device(1).counters()).containsEntry("regions.registered_bytes", atFirst);
    }
}
