package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** How many connections a default server takes, and how many calls of each. */
class ConnectionLimitsTest extends Served {
    private static final int CONNECTIONS = 2048;
    private static final int CREDITS = 32;
    private static final int XID = 77;
    private static final Words NO_CHUNKS = Words.of(XID, 1, CREDITS, 0, 0, 0, 0);

    private Words remove;

    /** Each copy of this call keeps its thread for as long as the first is held up. */
    @BeforeEach
    void prepareACall() throws IOException {
        file("f", "");
        remove = Words.call(XID, 100_003, 3, Procedure.REMOVE.number(), SELF, root.handle(), "f");
        client.close();
        raw.close();
        until(() -> counter("connections_open") == 0);
    }

    private RawRdma overRdma() throws IOException {
        return own(new RawRdma(testbed.client(), server.rdmaAddress(), RawRdma.LIKE_LINUX));
    }

    private long received() {
        return testbed.server().counters().get("receive.messages");
    }

    /** The guard's records would outweigh the server's. */
    @Test
    @WithVerbena(simulated = false, provider = "iwarp", guard = false)
    void allConnectionsMaySpendAllTheirCreditsAndOneMoreIsRefused() throws IOException {
        CompletionQueue sent = own(testbed.client().createCompletionQueue(CONNECTIONS));
        Region call = own(testbed.client().defaultDomain().allocate(4096));
        call.segment()
                .copyFrom(MemorySegment.ofArray(Words.of(NO_CHUNKS, remove).rest()));
        List<QueuePair> crowd = new ArrayList<>();
        while (crowd.size() < CONNECTIONS) {
            crowd.add(own(testbed.client()
                    .defaultDomain()
                    .createQueuePair(QueuePairOptions.reliable(sent).withDepths(1, 1))));
            testbed.client()
                    .connectionManager()
                    .connect(crowd.getLast(), server.rdmaAddress(), ConnectParameters.defaults());
        }

        Spy.Gate gate = spy.holdNext("remove");
        long expected = received() + CREDITS * CONNECTIONS;
        for (int round = 0; round < CREDITS; round++) {
            for (QueuePair one : crowd) {
                one.sendQueue().send(0, call, 0, call.length());
                one.sendQueue().flush();
            }
            for (int left = CONNECTIONS; left > 0; left -= sent.poll((_, _, _, _, _, _) -> {}, left)) {
                assertThat(sent.await(Duration.ofMinutes(1))).isTrue();
            }
        }
        until(() -> received() == expected);

        assertThatIOException()
                .isThrownBy(this::overRdma)
                .withMessageContaining("the limit of 2048 connections is reached");
        assertThatIOException().isThrownBy(() -> mount(clientOptions())).withMessageContaining("it may be full");
        assertThat(server.counters()).containsEntry("connections_open", 2048L).containsEntry("connections_dropped", 0L);

        crowd.forEach(QueuePair::close);
        until(() -> counter("connections_open") == 0);
        gate.open();
        assertThat(mount(clientOptions()).root().attributes().isDirectory()).isTrue();
    }

    @Test
    void aCallBeyondItsCreditsCostsThatConnectionAlone() throws IOException {
        RawRdma modest = overRdma();
        RawRdma greedy = overRdma();
        Spy.Gate gate = spy.holdNext("remove");
        int running = 0;
        for (RawRdma peer : List.of(modest, greedy)) {
            long expected = received() + CREDITS;
            for (int call = 0; call < CREDITS; call++) {
                peer.send(NO_CHUNKS, remove);
            }
            int due = running += peer.equals(modest) ? 16 : 8;
            until(() -> received() == expected && counter("calls.v3_remove") == due);
        }

        greedy.send(NO_CHUNKS, remove);

        until(() -> !greedy.connection.isConnected());
        assertThat(server.counters()).containsEntry("connections_dropped", 1L).containsEntry("calls.v3_remove", 24L);
        gate.open();
        for (int call = 0; call < CREDITS; call++) {
            byte[] reply = new byte[4096];
            modest.connection.receive(MemorySegment.ofArray(reply));
            new Words(reply).expect(NO_CHUNKS).results(XID).expect(0);
        }
    }

    @Test
    void callsBeyondTheThreadsWaitTheirTurn() throws IOException {
        Spy.Gate gate = spy.holdNext("remove");
        List<RawRdma> callers = new ArrayList<>();
        long expected = received() + 40;
        while (callers.size() < 40) {
            callers.add(overRdma());
            callers.getLast().send(NO_CHUNKS, remove);
        }
        until(() -> received() == expected && counter("calls.v3_remove") >= 32);

        assertThat(Thread.getAllStackTraces().keySet())
                .filteredOn(thread -> thread.getName().startsWith("verbena-nfs-disk"))
                .hasSize(32);
        gate.open();
        until(() -> counter("replays") == 39);
    }

    @Test
    void tcpConnectionsCountAgainstTheSameLimit() throws IOException {
        List<RawTcp> crowd = new ArrayList<>();
        while (crowd.size() < CONNECTIONS) {
            crowd.add(connect());
            crowd.getLast().call(100_003, 3, 0, SELF);
        }

        assertThatIOException().isThrownBy(connect()::receive);
        assertThatIOException()
                .isThrownBy(this::overRdma)
                .withMessageContaining("the limit of 2048 connections is reached");

        crowd.getFirst().close();
        until(() -> counter("connections_open") == CONNECTIONS - 1);
        connect().nfs(Procedure.GETATTR, root.handle()).expect(0);
    }

    @Test
    void tcpCallsBeyondTheBuffersAreReadAsOthersFinishOrLeave() throws IOException {
        Words call = Words.call(XID, 100_003, 3, 0, SELF, "x".repeat(8000));
        List<RawTcp> crowd = new ArrayList<>();
        while (crowd.size() < 100) {
            crowd.add(connect());
            crowd.getLast().write(Words.of(0x8000_0000 | call.length()));
        }
        until(() -> counter("buffers_open") == 32);
        List<RawTcp> staying = new ArrayList<>();
        for (int index = 0; index < crowd.size(); index++) {
            if (index % 3 == 0) {
                crowd.get(index).close();
            } else {
                crowd.get(index).write(call);
                staying.add(crowd.get(index));
            }
        }
        for (RawTcp one : staying) {
            one.receive().results(XID);
        }
        until(() -> counter("buffers_open") == 0 && counter("connections_open") == staying.size());
    }
}
