package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_WRITE;
import static java.net.StandardProtocolFamily.INET;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionQueue;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;

/** Nothing leaks. */
abstract class FootprintTests extends ProviderTestBase {
    private static final int WORKERS = 8;

    @Test
    @DisplayName("U5: after 10,000 connects and closes with receives pending, memory, threads and descriptors are back")
    void connectsAndClosesLeakNothing() throws Exception {
        Listener listener = listen(OPTIONS);
        Footprint.assertNoLeak(25, scaled(10_000 / WORKERS), rounds -> connectAndClose(listener, rounds));
    }

    /** A connection has its receives posted from the start. The two sides take turns to close first. */
    private void connectAndClose(Listener listener, int roundsEach) throws Exception {
        Call.inParallel(2 * WORKERS, worker -> {
            for (int round = 0; round < roundsEach; round++) {
                boolean connects = worker < WORKERS;
                ConnectionOptions options =
                        OPTIONS.withParameters(DEFAULTS.withPrivateData(new byte[] {(byte) (round % 2)}));
                try (Connection connection =
                        connects ? client.connect(listener.localAddress(), options) : listener.accept()) {
                    boolean waits =
                            connects ? round % 2 == 0 : connection.peer().privateData()[0] == 1;
                    if (waits) {
                        assertThat(connection.peekLength(PATIENCE)).isEqualTo(-1);
                    }
                }
            }
        });
    }

    @Test
    @DisplayName("F3: a device is opened, loaded and closed 1,000 times, and every byte, thread and descriptor is back")
    void deviceCycleLeaksNothing() throws Exception {
        closeWith(client);
        Footprint.assertNoLeak(10, scaled(1000), this::cycleClient);
    }

    private void cycleClient(int rounds) throws IOException {
        for (int round = 0; round < rounds; round++) {
            try (Device device = fixture.openClient(INET, this::adjust);
                    ProtectionDomain domain = device.createProtectionDomain();
                    Region buffers = domain.allocate(64 * KIB);
                    Region table = domain.allocate(64 * KIB);
                    CompletionQueue sent = device.createCompletionQueue(TestQueuePair.DEPTH);
                    CompletionQueue received = device.createCompletionQueue(TestQueuePair.DEPTH);
                    QueuePair first = domain.createQueuePair(
                            QueuePairOptions.reliable(sent).withReceiveCompletions(received));
                    QueuePair second = domain.createQueuePair(QueuePairOptions.reliable(received))) {
                for (QueuePair queuePair : List.of(first, second)) {
                    TestQueuePair.postReceives(queuePair.receiveQueue(), buffers, 16, KIB);
                    queuePair.share(table, 0, table.length(), REMOTE_WRITE);
                }
            }
        }
    }

    @Test
    void devicesThatAreClosedFullLeakNothing() throws Exception {
        expectLeaks();
        Footprint.assertNoLeak(3, scaled(100), this::loadAndCloseClient);
    }

    private void loadAndCloseClient(int rounds) throws IOException {
        for (int round = 0; round < rounds; round++) {
            client.close();
            client = fixture.openClient(INET, this::adjust);
            near = queuePairOn(client);
            far = queuePairOn(server);
            near.postReceives(16, 64 * KIB).share(REMOTE_WRITE);
            connect();
            client.close();
            far.queuePair.close();
            far.completions.close();
        }
    }
}
