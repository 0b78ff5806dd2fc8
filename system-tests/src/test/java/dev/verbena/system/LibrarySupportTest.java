package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.CompletionMonitor;
import dev.verbena.CompletionQueue;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.HeapReservation;
import dev.verbena.Isolation;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RegionLease;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.Verbena;
import dev.verbena.WaitSet;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.QueuePairEnd;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** The calls that a blocking layer on the verbs needs, used without a {@link Connection}. */
@WithVerbena(provider = "iwarp", guard = false)
class LibrarySupportTest {
    private static final Duration SECOND = Duration.ofSeconds(1);

    private static void postReceives(QueuePairEnd end, int count) throws RdmaException {
        for (int id = 0; id < count; id++) {
            end.queuePair().receiveQueue().receive(id, end.allocate(8), 0, 8);
        }
        end.queuePair().receiveQueue().flush();
    }

    private static void send(QueuePairEnd end, boolean solicited) {
        StagedSend staged = end.queuePair().sendQueue().sendInline(0, MemorySegment.NULL, 0, 0);
        if (solicited) {
            staged.solicited();
        }
        end.queuePair().sendQueue().flush();
    }

    @Test
    void eachWaiterOfAMonitorLeavesWhenItsOwnConditionHolds(Testbed testbed, Pair<QueuePairEnd> pair) throws Exception {
        postReceives(pair.server(), 2);
        Inbox inbox = new Inbox(pair.server());
        Future<Boolean> first = testbed.start("first", () -> inbox.await(1, Verbena.FOREVER));
        testbed.simulation().runFor(SECOND);
        Future<Boolean> second = testbed.start("second", () -> inbox.await(2, Verbena.FOREVER));
        assertThat(inbox.await(1, SECOND)).isFalse();

        send(pair.client(), false);
        assertThat(first.get()).isTrue();
        testbed.simulation().runFor(SECOND);
        assertThat(second.isDone()).isFalse();

        send(pair.client(), false);
        assertThat(second.get()).as("it took the lead").isTrue();
    }

    @Test
    void aMonitorWithoutWaitersHearsOnlyOfSolicitedCompletions(Testbed testbed, Pair<QueuePairEnd> pair)
            throws Exception {
        postReceives(pair.server(), 2);
        Inbox inbox = new Inbox(pair.server());
        assertThat(inbox.await(0, SECOND)).isTrue();

        send(pair.client(), false);
        testbed.simulation().runFor(SECOND);
        assertThat(inbox.unattended).isZero();

        send(pair.client(), true);
        testbed.simulation().runFor(SECOND);
        assertThat(inbox.unattended).isOne();
    }

    @Test
    void aMonitorRefusesMisuse(Testbed testbed, Pair<QueuePairEnd> pair) throws Exception {
        Inbox inbox = new Inbox(pair.server());

        assertThatIllegalStateException()
                .isThrownBy(() -> new Inbox(pair.server()))
                .withMessageContaining("already");
        assertThatIllegalStateException().isThrownBy(inbox.monitor::drain).withMessageContaining("not entered");
        assertThatIllegalStateException().isThrownBy(inbox.monitor::exit).withMessageContaining("not entered");
        inbox.monitor.enter();
        assertThatIllegalStateException()
                .isThrownBy(() -> inbox.await(1, SECOND))
                .withMessageContaining("twice");
        assertThat(testbed.start("other", inbox.monitor::tryEnter).get()).isFalse();
        inbox.monitor.exit();
    }

    @Test
    void aWaitSetAndAStartedThreadRunOnTheDevicesClock(Testbed testbed) throws Exception {
        Device device = testbed.client();
        WaitSet waiters = new WaitSet(device);
        AtomicBoolean done = new AtomicBoolean();
        long deadline = device.deadlineAfter(Duration.ofHours(1));
        assertThat(waiters.await(done::get, deadline)).isFalse();
        assertThat(device.nanoTime() - deadline).isNotNegative();

        device.startThread("setter", () -> {
            done.set(true);
            waiters.wakeAll();
        });

        assertThat(waiters.await(done::get, device.deadlineAfter(Duration.ofSeconds(Long.MAX_VALUE))))
                .isTrue();
    }

    @Test
    void thePeerSeesAnAbortAsAFailure(Testbed testbed, Pair<QueuePairEnd> pair) {
        pair.client().queuePair().abort();

        testbed.until(() -> pair.server().queuePair().failure().isPresent());
        assertThat(pair.server().queuePair().failure().orElseThrow().reason()).isEqualTo(Reason.CONNECTION_LOST);
        assertThat(pair.client().queuePair().isClosed()).isFalse();
    }

    @Test
    void aDisconnectReportsWhetherThePeerHasTakenAll(Testbed testbed, Pair<QueuePairEnd> pair) throws Exception {
        List<Boolean> reports = new ArrayList<>();
        postReceives(pair.server(), 1);
        send(pair.client(), false);

        pair.client().queuePair().disconnect(SECOND, reports::add);
        testbed.until(() -> !reports.isEmpty());
        pair.client().queuePair().close();
        pair.client().queuePair().disconnect(SECOND, reports::add);

        assertThat(reports).containsExactly(true, false);
    }

    @Test
    void aDisconnectJustAfterThePeersOwnReportsNoLoss(Testbed testbed, Pair<QueuePairEnd> pair) throws Exception {
        assertThat(reportAfter(pair.server().queuePair()::disconnect, testbed, pair))
                .containsExactly(true);
    }

    @Test
    void aDisconnectJustAfterThePeersAbortReportsALoss(Testbed testbed, Pair<QueuePairEnd> pair) throws Exception {
        assertThat(reportAfter(pair.server().queuePair()::abort, testbed, pair)).containsExactly(false);
    }

    private static List<Boolean> reportAfter(Runnable peersEnd, Testbed testbed, Pair<QueuePairEnd> pair) {
        List<Boolean> reports = new ArrayList<>();
        peersEnd.run();
        testbed.until(() -> pair.client().queuePair().failure().isPresent());
        pair.client().queuePair().disconnect(SECOND, reports::add);
        return reports;
    }

    @Test
    void anIsolatedQueuePairLeasesRegionsOfTheDomainThatCreatedIt(Testbed testbed) throws Exception {
        ProtectionDomain shared = testbed.client().createProtectionDomain();
        try (CompletionQueue completions = testbed.client().createCompletionQueue(128);
                Region region = shared.allocate(64)) {
            QueuePair isolated = shared.createQueuePair(
                    QueuePairOptions.reliable(completions).withIsolation(Isolation.ALWAYS));
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> isolated.receiveQueue().receive(0, region, 8, 8));

            RegionLease lease = isolated.lease(region, 8, 8);
            isolated.receiveQueue().receive(0, lease.region(), lease.offset(), 8);
            isolated.close();

            assertThat(isolated.domain().isClosed()).isTrue();
            assertThatIllegalStateException().isThrownBy(region::close);
            lease.close();
            lease.close();
        }
        shared.close();
    }

    @Test
    void reservedHeapIsRefusedToOthersUntilItIsGivenBackOnce(Testbed testbed) throws Exception {
        int step = 16 << 20;
        List<HeapReservation> held = new ArrayList<>();
        try {
            assertThat(assertThrows(RdmaException.class, () -> {
                                while (true) {
                                    held.add(testbed.client().reserveHeap(step));
                                }
                            })
                            .reason())
                    .isEqualTo(Reason.OUT_OF_RESOURCES);

            held.getFirst().close();
            held.getFirst().close();

            held.add(testbed.server().reserveHeap(step));
            assertThrows(RdmaException.class, () -> testbed.server().reserveHeap(step));
        } finally {
            held.forEach(HeapReservation::close);
        }
    }

    private static final class Inbox implements CompletionMonitor.Owner {
        final CompletionMonitor monitor;
        final Device device;
        int received;
        int unattended;

        Inbox(QueuePairEnd end) {
            device = end.completions().device();
            monitor = new CompletionMonitor(end.completions(), this);
        }

        boolean await(int count, Duration limit) throws RdmaException {
            monitor.enter();
            try {
                return monitor.await(() -> received >= count, device.deadlineAfter(limit));
            } finally {
                monitor.exit();
            }
        }

        @Override
        public void onCompletion(
                QueuePair queuePair, long id, Opcode opcode, Status status, long length, int immediate) {
            received++;
        }

        @Override
        public boolean wantsSolicited() {
            return true;
        }

        @Override
        public void onUnattended() {
            unattended++;
        }
    }
}
