package dev.verbena.nfs.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.ProtectionDomain;
import dev.verbena.Verbena;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import dev.verbena.common.Counters;
import dev.verbena.common.Patience;
import dev.verbena.nfs.Nobody;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What the server forgets and whom it drops, on a clock that the test moves. */
class LimitsTest {
    private long now;
    private int runs;
    private final DuplicateRequestCache cache = new DuplicateRequestCache(new Counters(), () -> now);

    private void call(String host, int xid) {
        cache.once(
                new RpcCall(
                        new CallTimer(new Counters()),
                        new Nobody(host),
                        xid,
                        12,
                        Credentials.ANONYMOUS,
                        new XdrReader(new byte[4]),
                        new XdrWriter(4)),
                () -> ++runs > 0);
    }

    @Test
    void aReplyIsKeptForItsHostForTenMinutes() {
        call("192.0.2.1", 1);
        now += Duration.ofMinutes(10).toNanos();
        call("192.0.2.1", 1);
        assertThat(runs).isOne();
        call("192.0.2.9", 1);
        now++;
        call("192.0.2.1", 1);
        assertThat(runs).isEqualTo(3);
    }

    @Test
    void peersThatKeepTheirTurnsLeaveRoomForOthers() {
        CallQuota quota = new CallQuota();
        List<Nobody> peers = Stream.generate(Nobody::new).limit(7).toList();
        assertThat(peers)
                .map(peer ->
                        IntStream.range(0, 99).filter(_ -> quota.tryBegin(peer)).count())
                .containsExactly(16L, 8L, 4L, 2L, 1L, 1L, 1L);
        quota.endAll(peers.getFirst());
        quota.end(peers.getFirst());
        assertThat(IntStream.range(0, 99)
                        .filter(_ -> quota.tryBegin(peers.getLast()))
                        .count())
                .isEqualTo(7);
    }

    @Test
    void theOldestReplyGivesWay() {
        IntStream.rangeClosed(0, DuplicateRequestCache.ENTRIES).forEach(xid -> call("192.0.2.1", xid));
        runs = 0;
        call("192.0.2.1", 1);
        assertThat(runs).isZero();
        call("192.0.2.1", 0);
        assertThat(runs).isOne();
    }

    @Test
    @WithVerbena(simulated = false, provider = "iwarp")
    void strangersAreRefusedStalledPeersDroppedAndIdleOnesKeptUntilTheServerIsFull(Testbed testbed) throws IOException {
        Counters counters = new Counters();
        try (ProtectionDomain domain = testbed.server().createProtectionDomain();
                RpcServer server = new RpcServer(
                        domain, new RpcDispatcher(List.of(), counters), AllowList.THIS_MACHINE, false, 2)) {
            Nobody idle = new Nobody();
            Nobody stalled = new Nobody();
            assertThat(server.admit(new Nobody("192.0.2.3"), new Admission.Refused()))
                    .isEqualTo("this host is not allowed");
            assertThat(Stream.of(idle, stalled).map(peer -> server.admit(peer, new Admission.Trusted())))
                    .containsOnlyNulls();
            stalled.keepWaiting();
            server.dropSilentPeers(after(140));
            assertThat(stalled.isDropped()).isFalse();
            server.dropSilentPeers(after(151));
            assertThat(List.of(idle.isDropped(), stalled.isDropped())).containsExactly(false, true);
            server.onClosed(stalled);
            server.dropSilentPeers(after(86_400));
            Nobody younger = new Nobody();
            assertThat(server.admit(younger, new Admission.Trusted(), after(86_400)))
                    .isNull();
            assertThat(server.admit(new Nobody(), new Admission.Trusted(), after(300)))
                    .isEqualTo("the limit of 2 connections is reached");
            assertThat(idle.isDropped()).isFalse();
            assertThat(server.admit(new Nobody(), new Admission.Trusted(), after(361)))
                    .isNull();
            assertThat(List.of(idle.isDropped(), younger.isDropped())).containsExactly(true, false);
        }
    }

    private static long after(int seconds) {
        return Verbena.nanoTime() + Duration.ofSeconds(seconds).toNanos();
    }

    @Test
    void aClientKeepsASilentConnectionFor150SecondsAndItsCallsFor180() throws IOException {
        PendingRequests requests = new PendingRequests(Patience.DEFAULT, () -> now);
        now = Duration.ofDays(1).toNanos();
        requests.requireAnswers();
        requests.add(new RpcRequest(1, 100_003, 3, 0, new byte[0], RpcRequest.USUAL_HEAD));
        now += Duration.ofSeconds(150).toNanos();
        requests.requireAnswers();
        now++;
        assertThrows(SocketTimeoutException.class, requests::requireAnswers);
        requests.onConnected();
        now += Duration.ofSeconds(29).toNanos();
        requests.requireAnswers();
        assertThat(requests.isOverdue()).isFalse();
        now += Duration.ofSeconds(2).toNanos();
        assertThrows(SocketTimeoutException.class, requests::requireAnswers);
        assertThat(requests.isOverdue()).isTrue();
        // A connection that was made late still has 30 s.
        requests.onConnected();
        now += Duration.ofSeconds(30).toNanos();
        requests.requireAnswers();
    }
}
