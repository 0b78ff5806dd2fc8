package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Access;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Limit;
import dev.verbena.LimitExceededException;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Resource;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.lang.foreign.ValueLayout;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A device refuses an object before the heap does. The guard is off, unless its records are the point. */
@WithVerbena(provider = "iwarp", guard = false)
class DeviceLimitsTest {
    private static final String NO_ROOM =
            "the heap has no room for \\d+ KiB more: queues, regions and grants hold \\d+ MiB, and \\w+ stop at \\d+ MiB; .* raise -Xmx";

    private final List<Resource> made = new ArrayList<>();

    /** JUnit holds on to the instance. */
    @AfterEach
    void forget() {
        made.clear();
    }

    private Exception fillWith(Callable<Resource> create) {
        return assertThrows(Exception.class, () -> {
            while (true) {
                made.add(create.call());
            }
        });
    }

    private static void assertNamesTheHeap(Exception refusal) {
        assertThat(refusal)
                .hasMessageMatching(NO_ROOM)
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.OUT_OF_RESOURCES));
    }

    @Test
    void aServerWithoutRoomRejectsNewPeersAndServesTheOthers(Testbed testbed, Pair<Connection> earlier)
            throws Exception {
        Device server = testbed.server();
        QueuePair caller = testbed.client()
                .defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(testbed.client().createCompletionQueue(128)));
        Listener listener = server.listen(
                new InetSocketAddress(testbed.serverAddress(), 0),
                ConnectionOptions.defaults().raw());
        Future<Connection> accepted = testbed.start("accept", listener::accept);
        for (int depth : List.of(1 << 22, 1 << 16, 1 << 10)) {
            assertNamesTheHeap(fillWith(() -> server.createCompletionQueue(depth)));
        }

        assertThatThrownBy(() -> testbed.client()
                        .connectionManager()
                        .connect(caller, listener.localAddress(), ConnectParameters.defaults()))
                .hasMessageContaining("the server cannot take the connection now");

        Region word = earlier.server().allocate(8);
        earlier.client()
                .fetchAndAdd(earlier.server().share(word, Access.REMOTE_ATOMIC).remote(), 0, 5);
        assertThat(word.segment().get(ValueLayout.JAVA_LONG, 0)).isEqualTo(5);
        made.getFirst().close();
        testbed.client()
                .connect(listener.localAddress(), ConnectionOptions.defaults().raw());
        assertThat(accepted.get().isConnected()).isTrue();
    }

    @Test
    void aResizedCompletionQueueCountsForItsNewDepth(Testbed testbed) throws Exception {
        Device device = testbed.client();
        int most = 1 << 22;
        CompletionQueue small = device.createCompletionQueue(1);
        assertNamesTheHeap(fillWith(() -> device.createCompletionQueue(most)));
        assertNamesTheHeap(assertThrows(Exception.class, () -> small.resize(most)));
        assertThat(small.depth()).isOne();

        ((CompletionQueue) made.getFirst()).resize(1);
        small.resize(most);

        assertNamesTheHeap(assertThrows(Exception.class, () -> device.createCompletionQueue(most)));
        small.close();
        assertThat(device.createCompletionQueue(most).depth()).isEqualTo(most);
    }

    @Test
    void aRegionOfOneTebibyteIsReachedAtItsEnd(Pair<Connection> pair, Testbed testbed, @TempDir Path folder)
            throws Exception {
        long size = 1L << 40;
        try (FileChannel sparse = FileChannel.open(
                folder.resolve("sparse"),
                StandardOpenOption.CREATE_NEW,
                StandardOpenOption.SPARSE,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
            Region region = testbed.server().defaultDomain().map(sparse, FileChannel.MapMode.READ_WRITE, 0, size);

            pair.client().fetchAndAdd(region.share(Access.REMOTE_ATOMIC).remote(), size - 8, 5);

            assertThat(region.segment().get(ValueLayout.JAVA_LONG, size - 8)).isEqualTo(5);
            region.close();
        }
    }

    @Nested
    @EnabledIfSystemProperty(named = "test.heap", matches = ".+", disabledReason = "slow in a large heap")
    class EachKind {
        /** Whichever is reached first refuses: the device's count, or the heap's share. */
        private void assertFillsUp(Device device, Limit limit, Callable<Resource> create) throws Exception {
            Exception refusal = fillWith(create);

            if (made.size() == device.capabilities().limit(limit)) {
                assertThat(refusal)
                        .isInstanceOf(LimitExceededException.class)
                        .hasMessageStartingWith(limit + " of device");
            } else {
                assertNamesTheHeap(refusal);
            }
            made.removeLast().close();
            assertThat(create.call().isClosed()).isFalse();
        }

        @ParameterizedTest
        @CsvSource({"1, 1, 0", "64, 1, 64", "32768, 1, 64", "1024, 32, 1024"})
        void queuePairs(int depth, int segments, int inline, Testbed testbed) throws Exception {
            Device device = testbed.client();
            CompletionQueue completions = device.createCompletionQueue(1);
            QueuePairOptions shape = QueuePairOptions.reliable(completions)
                    .withDepths(depth, depth)
                    .withSegments(segments, segments)
                    .withInlineSize(inline);

            assertFillsUp(
                    device, Limit.QUEUE_PAIRS, () -> device.defaultDomain().createQueuePair(shape));
        }

        @Test
        void grants(Testbed testbed) throws Exception {
            Region region = testbed.client().defaultDomain().allocate(8);

            assertFillsUp(testbed.client(), Limit.GRANTS, () -> region.share(Access.REMOTE_READ));
        }

        @Test
        void sharedReceiveQueues(Testbed testbed) throws Exception {
            ProtectionDomain domain = testbed.client().defaultDomain();

            assertNamesTheHeap(fillWith(() -> domain.createSharedReceiveQueue(4096, 32)));
        }

        @Test
        @WithVerbena(provider = "iwarp")
        void guardedQueuePairsWithAllTheirReceivesPosted(Testbed testbed) throws Exception {
            ProtectionDomain domain = testbed.client().defaultDomain();
            try (Region memory = domain.allocate(4096);
                    CompletionQueue completions = testbed.client().createCompletionQueue(1)) {
                assertNamesTheHeap(fillWith(() -> {
                    QueuePair queuePair = domain.createQueuePair(QueuePairOptions.reliable(completions));
                    while (queuePair.receiveQueue().available() > 0) {
                        queuePair.receiveQueue().receive(0, memory, 0, 4096);
                    }
                    queuePair.receiveQueue().flush();
                    return queuePair;
                }));
                made.forEach(Resource::close);
            }
        }

        @Test
        void regions(Testbed testbed) throws Exception {
            ProtectionDomain domain = testbed.client().defaultDomain();

            assertNamesTheHeap(fillWith(() -> domain.allocate(8)));
        }
    }
}
