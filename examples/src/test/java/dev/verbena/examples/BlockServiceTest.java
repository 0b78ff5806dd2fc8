package dev.verbena.examples;

import static dev.verbena.examples.BlockService.BLOCKS;
import static dev.verbena.examples.BlockService.BLOCK_BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.examples.BlockService.Client;
import dev.verbena.examples.BlockService.Server;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;

/** Runs on a simulated network with a virtual clock. Each repetition has its own seed, which a failure prints. */
class BlockServiceTest {
    private static final int CLIENTS = 20;
    private static final int BLOCKS_EACH = 3;

    private final byte[] disk = new byte[BLOCKS * BLOCK_BYTES];

    @RepeatedTest(5)
    @WithVerbena(faults = "delay=1ms..20ms,loss=1%,reset=0.5%,partition=500ms+20s")
    void everyClientReadsWhatItWroteLast(Testbed testbed) throws Exception {
        InetSocketAddress address = new InetSocketAddress(testbed.serverAddress(), 7471);
        List<Future<Void>> clients = IntStream.range(0, CLIENTS)
                .mapToObj(number -> testbed.<Void>start("client " + number, () -> {
                    writeAndCheck(testbed, address, number);
                    return null;
                }))
                .toList();

        try (Server _ = new Server(testbed.server(), address, disk)) {
            testbed.simulation().runFor(Duration.ofSeconds(22));
        }
        assertThat(clients).as("the restart meets clients at work").anyMatch(client -> !client.isDone());
        try (Server _ = new Server(testbed.server(), address, disk)) {
            for (Future<Void> client : clients) {
                client.get();
            }
        }
    }

    private static void writeAndCheck(Testbed testbed, InetSocketAddress server, int number) throws IOException {
        SplittableRandom random = new SplittableRandom(testbed.seed() + number);
        byte[][] expected = new byte[BLOCKS_EACH][BLOCK_BYTES];
        try (Client client = new Client(testbed.client(), server, number)) {
            for (int round = 0; round < 40; round++) {
                int written = random.nextInt(BLOCKS_EACH);
                random.nextBytes(expected[written]);
                client.write(number * BLOCKS_EACH + written, expected[written]);

                int read = random.nextInt(BLOCKS_EACH);
                assertThat(client.read(number * BLOCKS_EACH + read)).isEqualTo(expected[read]);
            }
        }
    }

    @Test
    @WithVerbena
    void aClientGivesUpAfterTwoMinutes(Testbed testbed) throws IOException {
        try (Client client = new Client(testbed.client(), new InetSocketAddress(testbed.serverAddress(), 7471), 1)) {
            assertThatIOException().isThrownBy(() -> client.read(0)).withMessageContaining("7471");
            assertThat(testbed.simulation().elapsed()).isBetween(Duration.ofSeconds(120), Duration.ofSeconds(121));
        }
    }
}
