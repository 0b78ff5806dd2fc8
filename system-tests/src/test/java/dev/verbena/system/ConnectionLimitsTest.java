package dev.verbena.system;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.LimitExceededException;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/** The limits of a {@link Connection} and its {@link Listener}, which are the same on every provider. */
@WithVerbena(provider = "iwarp")
class ConnectionLimitsTest {
    private static final ConnectionOptions DEFAULTS = ConnectionOptions.defaults();

    private static ConnectionOptions withPrivateData(int length) {
        return DEFAULTS.withParameters(ConnectParameters.defaults().withPrivateData(new byte[length]));
    }

    private static void assertCarries(Pair<Connection> pair) throws IOException {
        pair.client().send(MemorySegment.ofArray(new byte[5]));
        assertThat(pair.server().receive(MemorySegment.ofArray(new byte[9]))).isEqualTo(5);
    }

    @Test
    void flowControlTakesTwelveBytesOfThePrivateData(Testbed testbed) throws IOException {
        InetSocketAddress address = new InetSocketAddress(testbed.serverAddress(), 7471);

        assertThatThrownBy(() -> testbed.server().listen(address, withPrivateData(240)))
                .isInstanceOf(LimitExceededException.class)
                .hasMessageContainingAll("ACCEPT_PRIVATE_DATA", "is 251, but 252", "flow control takes 12");
        assertThatThrownBy(() -> testbed.client().connect(address, withPrivateData(240)))
                .isInstanceOf(LimitExceededException.class)
                .hasMessageContainingAll("CONNECT_PRIVATE_DATA", "is 251, but 252", "flow control takes 12");

        assertThat(testbed.connect(withPrivateData(239)).server().peer().privateData())
                .hasSize(239);
    }

    @Test
    @WithVerbena(provider = "iwarp", settings = "soft.workers=2")
    void bothEndsDealTheirConnectionsOverTheWorkers(Testbed testbed) throws IOException {
        for (int count = 1; count <= 4; count++) {
            assertCarries(testbed.connect(DEFAULTS));

            assertThat(testbed.client().nextWorker().index()).isEqualTo(count % 2);
            assertThat(testbed.server().nextWorker().index()).isEqualTo(count % 2);
        }
    }

    @Test
    void theMostReceivesHoldAsManyMessagesBesideTheBacklog(Testbed testbed) throws IOException {
        Pair<Connection> pair = testbed.connect(DEFAULTS.withReceives(4096, 8));
        MemorySegment message = MemorySegment.ofArray(new byte[8]);
        int held = 4096 + 64 * 1024 / 8;
        for (int count = 0; count < held; count++) {
            pair.client().send(message);
        }

        assertThat(assertThrows(RdmaException.class, () -> pair.client().send(message))
                        .reason())
                .isEqualTo(Reason.TIMED_OUT);

        for (int count = 0; count < held; count++) {
            pair.server().receive(message);
        }
        assertCarries(pair);
    }

    @Test
    void aMessageIsShorterThanTwoGibibytes(Testbed testbed, Pair<Connection> pair, @TempDir Path folder)
            throws IOException {
        MemorySegment sparse;
        try (FileChannel file = FileChannel.open(
                folder.resolve("sparse"),
                StandardOpenOption.CREATE,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
            sparse = file.map(FileChannel.MapMode.READ_WRITE, 0, 1L << 31, Arena.ofAuto());
        }

        assertThatThrownBy(() -> pair.client().send(sparse))
                .hasMessage(
                        "MESSAGE_SIZE of the connection is 2147483647, but 2147483648 is needed; move it by RDMA Read or Write");

        assertCarries(pair);
        var _ = testbed.start(
                "sender",
                () -> assertThrows(RdmaException.class, () -> pair.client().send(sparse.asSlice(1))));
        assertThat(pair.server().peekLength(Duration.ofSeconds(1))).isEqualTo(Integer.MAX_VALUE);
    }

    @Test
    void theSeventeenthTransferWaitsForAnEarlierOne(Testbed testbed) throws Exception {
        Pair<Connection> pair = testbed.connect(
                DEFAULTS.withParameters(ConnectParameters.defaults().withReadDepths(32, 32)));
        RemoteRegion word = pair.server()
                .share(pair.server().allocate(8), Access.REMOTE_ATOMIC)
                .remote();
        testbed.setFaults("delay=1s");
        List<Future<Long>> additions = Stream.generate(
                        () -> testbed.start("adder", () -> pair.client().fetchAndAdd(word, 0, 1)))
                .limit(17)
                .toList();

        testbed.simulation().runFor(Duration.ofSeconds(3));

        assertThat(additions).filteredOn(Future::isDone).hasSize(16);
        assertThat(additions).extracting(Future::get).contains(16L);
    }

    /** The clients are bare sockets, and the guard is off, so that the heap is the server's. */
    @Test
    @EnabledIfSystemProperty(
            named = "test.heap",
            matches = ".+",
            disabledReason = "slow, and only tells more than the provider suite in a small heap")
    @WithVerbena(simulated = false, provider = "iwarp", guard = false)
    void serveKeeps4096ConnectionsOrWhatTheHeapHoldsAndRejectsTheNext(Testbed testbed) throws Exception {
        Device client = testbed.client();
        byte[] request = ("MPA ID Req Frame" + "\0\1\0\14" + "VRBN\1\0\0\20\0\0\20\0").getBytes(US_ASCII);
        List<Socket> crowd = new ArrayList<>();
        Future<?> serving;
        try (Listener listener = testbed.server().listen(new InetSocketAddress(testbed.serverAddress(), 0))) {
            serving = testbed.start("server", () -> {
                listener.serve(connection -> {
                    MemorySegment buffer = MemorySegment.ofArray(new byte[4096]);
                    while (connection.receive(buffer, Duration.ofMinutes(2)) >= 0) {
                        connection.send(buffer.asSlice(0, 8));
                    }
                });
                return true;
            });
            Connection first = client.connect(listener.localAddress());
            String rejection = null;
            while (rejection == null) {
                crowd.add(new Socket(
                        testbed.serverAddress(), listener.localAddress().getPort()));
                crowd.getLast().getOutputStream().write(request);
                InputStream answer = crowd.getLast().getInputStream();
                byte[] header = answer.readNBytes(20);
                String text = new String(answer.readNBytes(header[19]), US_ASCII);
                rejection = (header[16] & 0x20) != 0 ? text : null;
            }

            assertThat(crowd).hasSizeBetween(2900, 4096);
            assertThat(rejection)
                    .isEqualTo(
                            crowd.size() == 4096
                                    ? "the server is at its limit of 4096 connections"
                                    : "the server cannot take the connection now");

            first.send(MemorySegment.ofArray(new byte[1]));
            assertThat(first.receive(MemorySegment.ofArray(new byte[8]))).isEqualTo(8);
        } finally {
            for (Socket socket : crowd) {
                socket.close();
            }
        }
        serving.get();
    }
}
