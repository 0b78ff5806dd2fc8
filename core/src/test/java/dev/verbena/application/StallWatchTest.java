package dev.verbena.application;

import static dev.verbena.GuardReport.Check.STALL;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.Finding;
import dev.verbena.guard.PolledQueue;
import dev.verbena.guard.StallWatch;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ticks by hand. This is no package of Verbena's own, whose frames a report would leave out. */
class StallWatchTest {
    private static final int THRESHOLD = 20;

    private final List<Finding> found = new ArrayList<>();
    private final StallWatch watch = new StallWatch(StallWatch.TICK.multipliedBy(THRESHOLD), found::add);
    private final Callbacks callbacks = Callbacks.ofThisThread();
    private final AtomicBoolean waiting = new AtomicBoolean();
    private final PolledQueue busy = new PolledQueue(new Queue("busy"), () -> false);
    private final PolledQueue quiet = new PolledQueue(new Queue("quiet"), waiting::get);

    @BeforeEach
    void watchBothQueues() {
        watch.add(busy);
        watch.add(quiet);
    }

    private void tick(int times) {
        for (int i = 0; i < times; i++) {
            watch.tick();
        }
    }

    private void serveBusyQueue(Runnable callback) {
        busy.onPoll();
        callbacks.enter(new Queue("busy"));
        try {
            callback.run();
        } finally {
            callbacks.exit();
        }
    }

    private void serveBusyQueueFor(int ticks) {
        for (int i = 0; i < ticks; i++) {
            serveBusyQueue(() -> {});
            tick(1);
        }
    }

    @Test
    void aCallbackIsAStallOnlyBeyondTheThresholdAndOnlyOnce() {
        serveBusyQueue(() -> tick(THRESHOLD));
        serveBusyQueue(() -> tick(THRESHOLD));
        assertThat(found).isEmpty();

        serveBusyQueue(() -> tick(THRESHOLD + 1));
        assertThat(found).hasSize(1);
        serveBusyQueue(() -> tick(10 * THRESHOLD));

        assertThat(found).hasSize(2).allMatch(finding -> finding.check() == STALL);
        assertThat(found.getFirst().what())
                .startsWith("one poll of the busy queue has held")
                .endsWith("for over 200 ms");
    }

    @Test
    void aLongCallbackNamesTheQueueThatWaits() {
        waiting.set(true);

        serveBusyQueue(() -> tick(3 * THRESHOLD));

        assertThat(found)
                .singleElement()
                .extracting(Finding::what)
                .asString()
                .endsWith("work is waiting in the quiet queue");
    }

    @Test
    void aQueueStarvesOnlyBeyondTheThresholdAndOnlyOnce() {
        waiting.set(true);
        serveBusyQueueFor(THRESHOLD);
        assertThat(found).isEmpty();

        serveBusyQueueFor(1);
        assertThat(found).hasSize(1);
        serveBusyQueueFor(10 * THRESHOLD);

        assertThat(found)
                .singleElement()
                .extracting(Finding::what)
                .asString()
                .startsWith("the quiet queue has had work waiting for over 200 ms");
    }

    @Test
    void aQueueThatHasNoWorkOrGetsItsTurnDoesNotStarve() {
        serveBusyQueueFor(3 * THRESHOLD);
        waiting.set(true);
        for (int turn = 0; turn < 5; turn++) {
            quiet.onPoll();
            serveBusyQueueFor(THRESHOLD);
        }

        assertThat(found).isEmpty();
    }

    @Test
    void aQueueThatOnlyAnEndedThreadRefersToIsForgotten() throws InterruptedException {
        WeakReference<PolledQueue> forgotten = pollOnAThreadThatEnds();

        for (int round = 0; round < 20 && !forgotten.refersTo(null); round++) {
            System.gc();
            tick(1);
        }

        assertThat(forgotten.get()).isNull();
    }

    private WeakReference<PolledQueue> pollOnAThreadThatEnds() throws InterruptedException {
        PolledQueue queue = new PolledQueue(new Queue("passing"), () -> false);
        watch.add(queue);
        Thread.ofPlatform().start(queue::onPoll).join();
        tick(1);
        return new WeakReference<>(queue);
    }

    @Test
    void aThreadThatRestsIsNotHeld() {
        waiting.set(true);
        for (int burst = 0; burst < 5; burst++) {
            serveBusyQueueFor(THRESHOLD - 1);
            tick(THRESHOLD);
        }

        assertThat(found).isEmpty();
    }

    @Test
    void aQueueIsNotStarvedByAThreadThatGaveItUp() throws InterruptedException {
        waiting.set(true);

        quiet.onHandOver();
        serveBusyQueueFor(3 * THRESHOLD);
        Thread.startVirtualThread(quiet::onPoll).join();
        serveBusyQueueFor(3 * THRESHOLD);
        quiet.onPoll();
        watch.remove(quiet);
        serveBusyQueueFor(3 * THRESHOLD);

        assertThat(found).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aParkedCallbackIsFoundAtTheSecondTickAndOnlyOnce(boolean virtual) throws InterruptedException {
        Semaphore gate = new Semaphore(0);
        Thread poller = (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> {
            busy.onPoll();
            Callbacks.ofThisThread().enter(new Queue("busy"));
            gate.acquireUninterruptibly();
        });
        try {
            while (!gate.hasQueuedThreads() || poller.getState() != Thread.State.WAITING) {
                Thread.onSpinWait();
            }
            tick(1);
            assertThat(found).isEmpty();
            tick(1);
            assertThat(found).hasSize(1);
            tick(THRESHOLD - 2);
        } finally {
            gate.release();
            poller.join();
        }

        assertThat(found)
                .singleElement()
                .extracting(Finding::what)
                .isEqualTo("a callback of the busy queue was found sleeping or parked");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCallbackOfAnotherDeviceIsReportedOnlyIfWorkWaitsHere(boolean work) throws InterruptedException {
        waiting.set(work);
        Semaphore gate = new Semaphore(0);
        Thread poller = Thread.ofPlatform().start(() -> {
            quiet.onPoll();
            Callbacks.ofThisThread().enter(new Queue("foreign"));
            gate.acquireUninterruptibly();
        });
        try {
            while (!gate.hasQueuedThreads() || poller.getState() != Thread.State.WAITING) {
                Thread.onSpinWait();
            }
            tick(3 * THRESHOLD);
        } finally {
            gate.release();
            poller.join();
        }

        assertThat(found)
                .hasSize(work ? 1 : 0)
                .allMatch(finding -> finding.what().endsWith("work is waiting in the quiet queue"));
    }

    private record Queue(String name) {
        @Override
        public String toString() {
            return name + " queue";
        }
    }
}
