package dev.verbena.nfs.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import dev.verbena.common.Closer;
import dev.verbena.common.Counters;
import dev.verbena.nfs.Nobody;
import dev.verbena.nfs.Words;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a server does once its buffers are all taken. */
@WithVerbena(simulated = false, provider = "iwarp")
class BufferLimitsTest {
    private final Counters counters = new Counters();
    private final Closer owned = new Closer();
    private RpcServer server;

    @BeforeEach
    void start(Testbed testbed) throws IOException {
        server = owned.add(new RpcServer(
                owned.add(testbed.server().createProtectionDomain()),
                new RpcDispatcher(List.of(), counters),
                AllowList.THIS_MACHINE,
                false,
                9));
    }

    @AfterEach
    void close() {
        owned.close();
    }

    private CompletableFuture<RpcMessage> call() {
        CompletableFuture<RpcMessage> reply = new CompletableFuture<>();
        server.submit(
                new Nobody(),
                RpcMessage.onHeap(
                        MemorySegment.ofArray(Words.call(1, 100_003, 3, 0, 0).rest())),
                0,
                reply::complete);
        return reply;
    }

    @Test
    void aCallWaitsForOneOfTheNinetySix() {
        Stream.generate(server.callBuffers::poll)
                .limit(32)
                .forEach(buffer -> assertThat(buffer).isNotNull());
        List<RpcMessage> unsent = Stream.generate(() -> call().join()).limit(64).toList();
        assertThat(server.callBuffers.poll()).isNull();
        assertThat(server.buffersInUse()).isEqualTo(96);
        Region first = unsent.getFirst().buffer();

        CompletableFuture<RpcMessage> late = call();
        unsent.getFirst().release();

        assertThat(late.join().buffer()).isSameAs(first);
    }

    @Test
    void aStalledPeerGetsFiveSecondsWhileAnotherWaitsForABuffer() {
        Nobody stalled = new Nobody();
        assertThat(server.admit(stalled, new Admission.Trusted())).isNull();
        long before = Verbena.nanoTime();
        stalled.keepWaiting();
        long late = Verbena.nanoTime() + Duration.ofSeconds(5).toNanos() + 1;
        server.dropSilentPeers(late);
        Stream.generate(server.callBuffers::poll)
                .limit(32)
                .forEach(buffer -> assertThat(buffer).isNotNull());

        server.dropSilentPeers(late);
        assertThat(server.callBuffers.poll()).isNull();
        server.dropSilentPeers(before + Duration.ofSeconds(5).toNanos());
        assertThat(stalled.isDropped()).isFalse();
        server.dropSilentPeers(late);
        assertThat(stalled.isDropped()).isTrue();
    }
}
