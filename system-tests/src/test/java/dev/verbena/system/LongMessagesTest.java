package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** The shared send buffers and the credits of long messages. On RoCE a Send is in flight until it is acknowledged, so a delay holds its buffer. */
@WithVerbena(provider = "roce")
class LongMessagesTest {
    private static final ConnectionOptions DEFAULTS = ConnectionOptions.defaults();
    private static final int LONG = 64 * 1024;
    private static final long POOLED = 16 * (4096 + 8);

    private static MemorySegment message(int seed, int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(seed).nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    private static void assertReceives(Connection connection, MemorySegment expected) throws IOException {
        MemorySegment buffer = MemorySegment.ofArray(new byte[(int) expected.byteSize()]);
        assertThat(connection.receive(buffer)).isEqualTo(expected.byteSize());
        assertThat(buffer.mismatch(expected)).isEqualTo(-1);
    }

    private static long registeredBytes(Device device) {
        return device.counters().get("regions.registered_bytes")
                - device.counters().get("regions.released_bytes");
    }

    private static List<Pair<Connection>> connect(Testbed testbed, int count) throws IOException {
        List<Pair<Connection>> pairs = new ArrayList<>();
        while (pairs.size() < count) {
            pairs.add(testbed.connect(DEFAULTS));
        }
        return pairs;
    }

    @Test
    void aLongMessageLeavesWithoutWaitingForACompletion(Testbed testbed, Pair<Connection> pair) throws IOException {
        testbed.setFaults("delay=100ms");
        long start = testbed.client().nanoTime();

        pair.client().send(message(1, LONG));

        assertThat(Duration.ofNanos(testbed.client().nanoTime() - start)).isLessThan(Duration.ofMillis(100));
        assertReceives(pair.server(), message(1, LONG));
    }

    @Test
    void connectionsThatTakeTurnsShareOneBufferAndShortMessagesNeedNone(Testbed testbed) throws IOException {
        List<Pair<Connection>> pairs = connect(testbed, 5);
        long before = registeredBytes(testbed.client());
        pairs.getFirst().client().send(message(0, 16 * 1024));
        assertReceives(pairs.getFirst().server(), message(0, 16 * 1024));
        assertThat(registeredBytes(testbed.client())).isEqualTo(before);

        for (Pair<Connection> pair : pairs) {
            pair.client().send(message(1, LONG / 2));
            pair.client().flush();
            assertReceives(pair.server(), message(1, LONG / 2));
        }

        assertThat(registeredBytes(testbed.client()) - before).isEqualTo(POOLED);
    }

    @Test
    void beyond32BuffersAConnectionUsesItsOwnAndTheLastToCloseFreesAll(Testbed testbed) throws IOException {
        List<Pair<Connection>> pairs = connect(testbed, 34);
        long before = registeredBytes(testbed.client());

        for (int index = 0; index < pairs.size(); index++) {
            pairs.get(index).client().send(message(index, LONG));
        }

        assertThat(registeredBytes(testbed.client()) - before).isEqualTo(32 * POOLED);
        for (int index = 0; index < pairs.size(); index++) {
            assertReceives(pairs.get(index).server(), message(index, LONG));
            pairs.get(index).client().abort();
        }
        assertThat(registeredBytes(testbed.client())).isZero();
    }

    @Test
    @WithVerbena(provider = "iwarp")
    void theCreditsOfAMessageThatHasArrivedReturnInOneFragment(Pair<Connection> pair) throws IOException {
        pair.client().send(message(1, LONG));
        pair.client().flush();

        assertReceives(pair.server(), message(1, LONG));

        pair.server().flush();
        assertThat(pair.server().counters()).containsEntry("send.messages", 1L);
    }

    /** On iWARP each Write has a Read behind it, and the Sends complete only after those. */
    @Test
    @WithVerbena(provider = "iwarp")
    void writesAndLongMessagesTogetherFitTheSendQueue(Testbed testbed, Pair<Connection> pair) throws Exception {
        RemoteRegion target = pair.server()
                .share(pair.server().allocate(8), Access.REMOTE_WRITE)
                .remote();
        Region source = pair.client().allocate(8);
        testbed.setFaults("delay=100ms");
        for (int writesFirst : List.of(16, 1)) {
            List<Future<Boolean>> calls = new ArrayList<>();
            for (int index = 0; index <= 16; index++) {
                boolean sends = index == writesFirst;
                calls.add(testbed.start("caller", () -> {
                    if (sends) {
                        pair.client().send(message(writesFirst, LONG));
                    } else {
                        pair.client().write(source, 0, target, 0, 8);
                    }
                    return true;
                }));
                testbed.simulation().runFor(Duration.ofMillis(1));
            }

            assertReceives(pair.server(), message(writesFirst, LONG));
            for (Future<Boolean> call : calls) {
                assertThat(call.get()).isTrue();
            }
            testbed.simulation().runFor(Duration.ofSeconds(1));
        }
    }
}
