package dev.verbena.system.observing;

import static dev.verbena.system.observing.World.IWARP;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Map.entry;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.GuardOptions;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.testkit.sim.TcpEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class CountersTest {
    // What an FPDU adds to a payload whose length is a multiple of 4.
    private static final long TAGGED = 20;
    private static final long UNTAGGED = 24;

    /** The empty Write with which the connecting side says that it is ready. */
    private static final long READY = TAGGED;

    private final World world = new World();
    private Device client;
    private Device server;
    private Region local;
    private Region memory;

    @BeforeEach
    void open() throws RdmaException {
        client = world.client(IWARP);
        server = world.server(IWARP);
        local = client.defaultDomain().allocate(1 << 20);
        memory = server.defaultDomain().allocate(1 << 20);
    }

    @AfterEach
    void close() {
        world.close();
    }

    @Test
    void everyCounterIsThereFromTheStartAndInTheManual() throws IOException {
        Map<String, Long> fresh = client.counters();
        assertThat(counted(fresh)).isEmpty();
        Pair pair = new Pair(world, client, server);
        assertThat(client.counters().keySet())
                .isEqualTo(fresh.keySet())
                .containsAll(pair.client.counters().keySet());
        assertThat(Files.readString(Path.of("../docs/observing.md")))
                .contains(fresh.keySet().stream().map(name -> '`' + name + '`').toList());
    }

    @Test
    void knownTrafficGivesExactValuesAtBothEnds() throws RdmaException {
        Pair pair = new Pair(world, client, server);
        RemoteRegion remote = share(pair, Access.REMOTE_READ, Access.REMOTE_WRITE, Access.REMOTE_ATOMIC);
        SendQueue sends = pair.client.sendQueue();
        pair.server.receiveQueue().receive(0, memory, 0, 1000);
        pair.server.receiveQueue().receive(0, memory, 1000, 1000);
        sends.send(0, local, 0, 100).unsignalled();
        sends.send(0, local, 0, 20);
        sends.write(0, local, 0, 4000, remote, 4096);
        sends.read(0, local, 8192, 600, remote, 4096);
        sends.fetchAndAdd(0, local, 16_384, remote, 16_384, 1);
        pair.run();
        pair.pollAll();

        long requests = READY + (100 + 20 + 2 * UNTAGGED) + (4000 + TAGGED) + (28 + UNTAGGED) + (52 + UNTAGGED);
        long responses = READY + (600 + TAGGED) + (12 + UNTAGGED);
        assertThat(counted(pair.client.counters()))
                .containsOnly(
                        entry("send.messages", 2L),
                        entry("send.bytes", 120L),
                        entry("write.messages", 1L),
                        entry("write.bytes", 4000L),
                        entry("read.messages", 1L),
                        entry("read.bytes", 600L),
                        entry("atomic.messages", 1L),
                        entry("atomic.bytes", 8L),
                        entry("wire.bytes_out", requests),
                        entry("wire.bytes_in", responses));
        assertThat(counted(pair.server.counters()))
                .containsOnly(
                        entry("receive.messages", 2L),
                        entry("receive.bytes", 120L),
                        entry("served.write_bytes", 4000L),
                        entry("served.reads", 1L),
                        entry("served.read_bytes", 600L),
                        entry("served.atomics", 1L),
                        entry("wire.bytes_in", requests),
                        entry("wire.bytes_out", responses));
        assertThat(client.counters()).containsAllEntriesOf(pair.client.counters());
        assertThat(server.counters()).containsAllEntriesOf(pair.server.counters());
    }

    @Test
    void aRequestCountsWhenItsCompletionIsPolled() throws RdmaException {
        Pair pair = new Pair(world, client, server);
        pair.client.sendQueue().write(0, local, 0, 8, share(pair, Access.REMOTE_WRITE), 0);
        pair.run();
        assertThat(pair.server.counters()).containsEntry("served.write_bytes", 8L);
        assertThat(pair.client.counters()).containsEntry("write.messages", 0L);
        pair.pollAll();
        assertThat(pair.client.counters()).containsEntry("write.messages", 1L);
    }

    @Test
    void aLargeWriteIsOneMessageAndMeetsAFullSocket() throws RdmaException {
        Pair pair = new Pair(world, client, server);
        pair.client.sendQueue().write(0, local, 0, 1 << 20, share(pair, Access.REMOTE_WRITE), 0);
        pair.run();
        pair.pollAll();
        Map<String, Long> sent = pair.client.counters();
        assertThat(sent).contains(entry("write.messages", 1L), entry("write.bytes", 1L << 20));
        assertThat(sent.get("wire.retries")).isPositive();
        assertThat(pair.server.counters())
                .contains(entry("served.write_bytes", 1L << 20), entry("wire.bytes_in", sent.get("wire.bytes_out")));
    }

    @Test
    void totalsAddUpQueuePairsAndSurviveClosing() throws RdmaException {
        for (int length : new int[] {100, 20}) {
            Pair pair = new Pair(world, client, server);
            try (pair) {
                pair.server.receiveQueue().receive(0, memory, 0, 1000);
                pair.client.sendQueue().send(0, local, 0, length);
                pair.run();
                pair.pollAll();
                pair.client.disconnect();
                world.simulation.settle();
            }
            assertThat(pair.client.counters()).containsEntry("send.bytes", (long) length);
        }
        local.close();
        Map<String, Long> before = client.counters();
        client.close();
        assertThat(client.counters()).isEqualTo(before);
        assertThat(counted(before))
                .containsOnly(
                        entry("connected", 2L),
                        entry("ended.disconnected", 2L),
                        entry("send.messages", 2L),
                        entry("send.bytes", 120L),
                        entry("wire.bytes_in", 2L * READY),
                        entry("wire.bytes_out", 120 + 2 * (READY + UNTAGGED)));
    }

    @Test
    void aRefusedReadCountsByCauseAndFlushesTheRest() throws RdmaException {
        Pair pair = new Pair(world, client, server);
        RemoteRegion writeOnly = share(pair, Access.REMOTE_WRITE);
        pair.server.receiveQueue().receive(0, memory, 0, 8);
        for (int i = 0; i < 3; i++) {
            pair.client.sendQueue().read(0, local, 8L * i, 8, writeOnly, 0);
        }
        pair.run();
        pair.pollAll();
        assertThat(withoutWire(client.counters()))
                .containsOnly(
                        entry("connected", 1L),
                        entry("errors.received", 1L),
                        entry("ended.access_violation", 1L),
                        entry("failed.remote_access_error", 1L),
                        entry("failed.flushed", 2L));
        assertThat(withoutWire(server.counters()))
                .containsOnly(
                        entry("connected", 1L),
                        entry("errors.sent", 1L),
                        entry("ended.access_violation", 1L),
                        entry("failed.flushed", 1L));
    }

    @Test
    void whatAnOrderlyCloseFlushesIsNoFailure() throws RdmaException {
        Pair pair = new Pair(world, client, server);
        pair.client.receiveQueue().receive(0, local, 0, 8);
        pair.server.receiveQueue().receive(0, memory, 0, 8);
        pair.client.receiveQueue().flush();
        pair.run();
        pair.client.disconnect();
        pair.run();
        pair.pollAll();
        assertThat(client.counters()).contains(entry("flushed", 1L), entry("failed.flushed", 0L));
        assertThat(server.counters()).contains(entry("flushed", 1L), entry("failed.flushed", 0L));
    }

    @Test
    void aSendTooLongForItsReceiveCountsByCause() throws RdmaException {
        Pair pair = new Pair(world, client, server);
        pair.server.receiveQueue().receive(0, memory, 0, 8);
        pair.client.sendQueue().send(0, local, 0, 9);
        pair.run();
        pair.pollAll();
        assertThat(withoutWire(server.counters()))
                .containsOnly(
                        entry("connected", 1L),
                        entry("errors.sent", 1L),
                        entry("ended.message_too_long", 1L),
                        entry("failed.local_length_error", 1L));
    }

    @Test
    void failedAttemptsToConnectCountByCause() throws IOException {
        assertThatThrownBy(() -> client.connect(world.address)).isInstanceOf(RdmaException.class);
        Acceptor acceptor = server.connectionManager()
                .listen(world.address, AcceptorOptions.defaults().withBacklog(1));
        for (int i = 0; i < 3; i++) {
            QueuePair queuePair =
                    client.defaultDomain().createQueuePair(QueuePairOptions.reliable(client.createCompletionQueue(8)));
            client.connectionManager().startConnect(queuePair, world.address, ConnectParameters.defaults());
        }
        TcpEndpoint stranger = world.clientHost.connect(world.address);
        world.simulation.settle();
        stranger.write(ByteBuffer.wrap("GET /\r\n".getBytes(US_ASCII)));
        acceptor.next(Duration.ZERO).reject("not today");
        world.simulation.settle();
        assertThat(counted(client.counters())).containsOnly(entry("ended.refused", 1L), entry("ended.rejected", 3L));
        assertThat(counted(server.counters()))
                .containsOnly(entry("dropped.requests", 2L), entry("dropped.handshakes", 1L));
    }

    @Test
    void aConnectionCountsWhatItsQueuePairDoes() throws Exception {
        World.Ends ends = world.connect(client, server);
        world.send(ends, new byte[100]);
        RemoteRegion remote = ends.server().share(memory, Access.REMOTE_READ).remote();
        ends.client().read(remote, 0, local, 0, 5000);
        ends.client().close();
        Map<String, Long> sent = ends.client().counters();
        // Closing confirms the message with an empty Read.
        assertThat(sent).contains(entry("read.messages", 2L), entry("read.bytes", 5000L));
        // Each piece has a header of 8 bytes, and the close piece is no more than that.
        assertThat(sent).contains(entry("send.messages", 2L), entry("send.bytes", 116L));
        assertThat(ends.server().receive(MemorySegment.ofArray(new byte[1]))).isEqualTo(-1);
        assertThat(ends.server().counters())
                .contains(entry("receive.bytes", sent.get("send.bytes")), entry("served.read_bytes", 5000L));
        assertThat(client.counters()).containsAllEntriesOf(sent);
    }

    @Test
    void theGuardsFindingsAreCounted() throws RdmaException {
        Device guarded = world.client(IWARP.withGuard(GuardOptions.defaults()));
        guarded.createCompletionQueue(1);
        guarded.close();
        assertThat(counted(guarded.counters())).containsOnly(entry("guard.reports", 1L));
    }

    private RemoteRegion share(Pair pair, Access... access) throws RdmaException {
        return pair.server.share(memory, 0, memory.length(), access).remote();
    }

    private static Map<String, Long> withoutWire(Map<String, Long> counters) {
        Map<String, Long> rest = counted(counters);
        rest.keySet().removeIf(name -> name.startsWith("wire."));
        return rest;
    }

    /** Returns the counters of traffic that are not 0. */
    private static Map<String, Long> counted(Map<String, Long> counters) {
        Map<String, Long> nonZero = new TreeMap<>(counters);
        nonZero.values().removeIf(value -> value == 0);
        nonZero.keySet().removeIf(name -> name.startsWith("regions."));
        return nonZero;
    }

    @Test
    void aRegionCountsAsItIsMadeAndAsItIsClosed() throws RdmaException {
        client.defaultDomain().allocate(100).close();

        assertThat(client.counters())
                .contains(entry("regions.registered_bytes", (1L << 20) + 100), entry("regions.released_bytes", 100L));
    }
}
