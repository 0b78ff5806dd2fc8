package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static dev.verbena.GuardReport.Check.OWNERSHIP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Grant;
import dev.verbena.Listener;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Closing and interrupting, at any time and in any order. */
abstract class TeardownTests extends ProviderTestBase {
    @Test
    @DisplayName("U13: closing before connecting, and closing twice, are safe")
    void closeBeforeConnectingAndTwice() throws Exception {
        Region buffers = near.postReceives(4, 8);
        Grant grant = buffers.share(REMOTE_READ);
        MemorySegment memory = buffers.segment();

        for (AutoCloseable each : List.of(grant, near.queuePair, buffers, near.completions, near.domain, client)) {
            each.close();
            each.close();
        }

        near.queuePair.disconnect();
        assertThat(near.queuePair.state()).isEqualTo(QueuePairState.ERROR);
        assertThat(memory.scope().isAlive()).isFalse();
        assertIllegalState("closed", () -> near.ping(1));
        assertIllegalState("closed", near::ready);
        assertIllegalState("closed", client::createProtectionDomain);
    }

    @Test
    @DisplayName("U13: both ends of a connection may be closed from two threads each, at once")
    void closeFromManyThreads() throws Exception {
        Listener listener = listen(OPTIONS);
        for (int round = 0; round < scaled(200); round++) {
            Ends ends = ends(listener, listener.localAddress(), OPTIONS);
            Region region = ends.near().allocate(8);
            ends.near().send(region.segment());

            Call.inParallel(4, thread -> {
                try {
                    (thread % 2 == 0 ? ends.near() : ends.far()).close();
                } catch (UncheckedIOException e) {
                    assertThat(thread % 2)
                            .as("only the sender's message can cross the peer's close")
                            .isZero();
                    assertThat(e).hasMessageContaining("the peer closed");
                }
            });

            assertThat(ends.near().isConnected() || ends.far().isConnected()).isFalse();
            assertThat(region.isClosed()).isTrue();
        }
        assertDevicesWork();
    }

    @Test
    @DisplayName("U13: a queue pair and its device may be closed at once, while another thread posts and polls")
    void closeUnderTraffic() throws Exception {
        Region source = near.random(MIB);
        RemoteRegion remote = readWritable(far.blank(MIB));
        connect();
        AtomicInteger rounds = new AtomicInteger();
        Call<Boolean> traffic = Call.run(() -> {
            while (rounds.incrementAndGet() > 0) {
                near.sends.write(1, source, 0, MIB, remote, 0);
                near.sends.read(2, source, 0, MIB, remote, 0);
                near.sends.flush();
                near.take(2);
            }
        });
        until("traffic flows", () -> rounds.get() > 3);

        expectLeaks();
        guard.allow(OWNERSHIP, "the send queue of " + near.queuePair + " was closed by");

        Call.inParallel(4, thread -> (thread % 2 == 0 ? near.queuePair : (AutoCloseable) client).close());

        assertThatThrownBy(traffic::result)
                .isInstanceOfAny(RdmaException.class, IllegalStateException.class)
                .hasMessageContaining("closed");
        far.assertEnds(Reason.DISCONNECTED, Reason.CONNECTION_LOST);
    }

    @Test
    @DisplayName("U13: closing a queue pair that is connecting ends the wait")
    void closeWhileConnecting() throws Exception {
        InetSocketAddress silent = fixture.silentPeer();
        Call<PeerInfo> connecting =
                Call.start(() -> connectTo(silent, PATIENCE)).blocked();

        near.queuePair.close();

        assertFails(Reason.CLOSED, connecting::result);
    }

    @Test
    void closingOutOfOrderIsRefusedByNameAndHarmsNothing() throws Exception {
        Region buffers = far.postReceives(1, 1);
        connect();

        assertIllegalState(far.queuePair.toString(), far.completions::close);
        assertIllegalState("close that first", far.domain::close);
        assertIllegalState("posted request", buffers::close);

        near.ping(1);
        far.assertAllSucceed(1);
        List<Resource> inOrder = List.of(buffers, far.queuePair, far.completions, far.domain);
        inOrder.forEach(Resource::close);
        assertThat(inOrder).allMatch(Resource::isClosed);
        near.assertEnds(Reason.DISCONNECTED);
    }

    @Test
    void closedQueuePairReportsNothingMore() throws Exception {
        Region buffers = near.postReceives(8, 1);
        connect();
        near.queuePair.disconnect();

        near.queuePair.close();

        assertThat(near.ready()).isEmpty();
        assertNoEvent("a further event", near.events);
        buffers.close();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void completedSendReachesThePeerThoughItsSenderClosesAtOnce(boolean wholeDevice) throws Exception {
        Region source = near.random(8 * MIB);
        MemorySegment expected = Bytes.blank(8 * MIB).copyFrom(source.segment());
        Region target = far.postReceives(1, 8 * MIB);
        connect();
        near.sends.send(1, source, 0, 8 * MIB);
        near.assertAllSucceed(1);
        if (wholeDevice) {
            expectLeaks();
        }

        (wholeDevice ? (AutoCloseable) client : near.queuePair).close();

        far.assertReceived(0, 8 * MIB);
        assertSameBytes(target.segment(), expected);
        far.assertEnds(Reason.DISCONNECTED);
    }

    @Test
    void closingTheDeviceClosesEverythingAndWakesEveryWaiter() throws Exception {
        Ends ends = ends();
        Region buffers = far.postReceives(4, 8);
        Grant grant = buffers.share(REMOTE_WRITE);
        connect();
        Listener listener = listen(OPTIONS);
        List<Call<Boolean>> waiters = Stream.<Call.Action>of(
                        () -> far.completions.await(TOO_LONG),
                        () -> far.events.await(TOO_LONG),
                        () -> acceptor.next(TOO_LONG),
                        () -> listener.accept(TOO_LONG),
                        () -> ends.far().receive(Bytes.blank(8), TOO_LONG),
                        () -> ends.far().receive(Bytes.blank(8), TOO_LONG))
                .map(wait -> Call.run(wait).blocked())
                .toList();
        expectLeaks();

        server.close();

        waiters.forEach(waiter -> assertFails(Reason.CLOSED, waiter::result));
        assertThat(List.of(grant, buffers, far.queuePair, far.completions, far.domain, acceptor))
                .allMatch(Resource::isClosed);
        near.assertEnds(Reason.DISCONNECTED);
        assertThat(ends.near().receive(Bytes.blank(8))).isEqualTo(-1);
        ends.far().close();
    }

    @Test
    void interruptEndsEachWaitKeepsItsStatusAndHarmsNothing() throws Exception {
        Ends ends = ends();
        Listener listener = listen(OPTIONS);
        InetSocketAddress silent = fixture.silentPeer();
        List<Call.Action> waits = List.of(
                () -> far.completions.await(TOO_LONG),
                () -> far.events.await(TOO_LONG),
                () -> acceptor.next(TOO_LONG),
                () -> listener.accept(TOO_LONG),
                () -> client.connect(silent, OPTIONS),
                () -> ends.far().receive(Bytes.blank(8), TOO_LONG));

        for (Call.Action wait : waits) {
            Call<Boolean> waiter = Call.start(() -> {
                        assertFails(Reason.INTERRUPTED, wait);
                        return Thread.currentThread().isInterrupted();
                    })
                    .blocked();
            waiter.interrupt();
            assertThat(waiter.result()).as("the interrupt status").isTrue();
        }

        ends.assertWorks();
        assertDevicesWork();
    }

    /** An interrupt closes a blocking NIO channel, and whoever posts or polls may be the one who uses the socket. */
    @Test
    void interruptedThreadMayPostPollAndClose() throws Exception {
        Region target = near.blank(MIB);
        Region source = far.random(MIB);
        RemoteRegion remote = readable(source);
        connect();

        Call<Boolean> interrupted = Call.start(() -> {
            Thread.currentThread().interrupt();
            near.sends.read(1, target, 0, MIB, remote, 0);
            near.sends.flush();
            eventually(() -> assertThat(near.ready()).containsExactly(Completion.success(1, Opcode.READ, MIB)));
            assertSameBytes(target.segment(), source.segment());
            closeWith(client);
            return Thread.currentThread().isInterrupted();
        });

        assertThat(interrupted.result()).as("the interrupt status").isTrue();
        far.assertEnds(Reason.DISCONNECTED);
    }
}
