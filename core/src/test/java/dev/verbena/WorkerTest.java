package dev.verbena;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class WorkerTest extends OnFakeDevice {
    private final BlockingQueue<Object> seen = new LinkedBlockingQueue<>();

    @Test
    void actionsRunInOrderOnTheWorkersThreadAndOutliveOneThatThrows() throws Exception {
        Worker worker = device.worker(1);
        List<Integer> order = new ArrayList<>();
        worker.execute(() -> {
            throw new IllegalStateException("planted");
        });
        IntStream.range(0, 1000).forEach(number -> worker.execute(() -> order.add(number)));

        assertThat(CompletableFuture.supplyAsync(worker::isCurrentThread, worker)
                        .get(30, SECONDS))
                .isTrue();
        assertThat(order).hasSize(1000).isSorted();
        assertThat(worker.isCurrentThread()).isFalse();
    }

    @Test
    void requestsBeforeARunShareIt() throws Exception {
        Worker worker = device.worker(0);
        AtomicInteger runs = new AtomicInteger();
        Task task = worker.newTask(runs::getAndIncrement);
        worker.execute(() -> {
            task.schedule();
            task.schedule();
            worker.execute(() -> seen.add(runs.get()));
        });
        assertThat(next()).isEqualTo(1);
    }

    @Test
    void aTaskKeepsTheEarlierOfTwoTimesAndForgetsACancelledOne() throws Exception {
        Worker worker = device.worker(0);
        Task first = worker.newTask(() -> seen.add("first"));
        Task cancelled = worker.newTask(() -> seen.add("cancelled"));
        Task last = worker.newTask(() -> seen.add("last"));
        worker.execute(() -> {
            long now = device.nanoTime();
            last.scheduleAt(now + 3);
            last.scheduleAfter(Duration.ofDays(1));
            first.scheduleAfter(Duration.ofDays(1));
            first.scheduleAt(now + 1);
            cancelled.scheduleAt(now + 2);
            cancelled.cancel();
        });
        assertThat(List.of(next(), next())).containsExactly("first", "last");
    }

    @Test
    void anEarlierTimeEndsTheSleepForALaterOne() throws Exception {
        Worker worker = device.worker(0);
        worker.newTask(() -> {}).scheduleAfter(Duration.ofDays(1));
        worker.execute(() -> seen.add("started"));
        next();
        worker.newTask(() -> seen.add("early")).scheduleAfter(Duration.ofMillis(1));
        assertThat(next()).isEqualTo("early");
    }

    @Test
    void cancellingTheLastTimeLetsTheThreadEnd() throws Exception {
        Worker worker = device.worker(0);
        Task far = worker.newTask(() -> {});
        far.scheduleAfter(Duration.ofDays(1));
        worker.execute(() -> seen.add(Thread.currentThread()));
        Thread thread = (Thread) next();
        while (thread.getState() != Thread.State.TIMED_WAITING) {
            Thread.onSpinWait();
        }
        far.cancel();
        assertThat(thread.join(Duration.ofSeconds(30))).isTrue();
    }

    @Test
    void anIdleThreadEndsAndTheNextTaskStartsAnother() throws Exception {
        Task task = device.worker(0).newTask(() -> seen.add(Thread.currentThread()));
        task.schedule();
        Thread first = (Thread) next();
        assertThat(first.join(Duration.ofSeconds(30))).isTrue();
        task.schedule();
        assertThat(next()).isNotSameAs(first);
    }

    @Test
    void closingRunsWhatIsQueuedAndRefusesMore() throws Exception {
        Worker worker = device.worker(0);
        CountDownLatch closing = new CountDownLatch(1);
        device.addCloseHook(closing::countDown);
        worker.execute(new FutureTask<>(() -> closing.await(30, SECONDS)));
        worker.execute(() -> seen.add(completions.isClosed()));
        worker.newTask(() -> seen.add("timer")).scheduleAfter(Duration.ofDays(1));

        device.close();

        assertThat(seen).containsExactly(false);
        assertThatThrownBy(() -> worker.execute(() -> {}))
                .isInstanceOf(RejectedExecutionException.class)
                .hasMessageContaining("is closed");
    }

    /** Without {@code stop}, the request is one that had passed its test of the flag when the close began. */
    @Test
    void aRequestThatTheCloseHasNotWaitedForIsRefused() throws Exception {
        Worker worker = device.worker(0);
        worker.loop.awaitEnd(device.deadlineAfter(Duration.ofSeconds(30)));
        assertThat(worker.loop.enqueue(worker.newTask(() -> {}))).isFalse();
    }

    @Test
    void anInterruptDoesNotReachTheNextTask() throws Exception {
        Worker worker = device.worker(0);
        worker.execute(() -> {
            worker.execute(() -> Thread.currentThread().interrupt());
            worker.execute(() -> seen.add(Thread.currentThread().isInterrupted()));
        });
        assertThat(next()).isEqualTo(false);
    }

    @Test
    void aWakeUpIsNotLostWhenAnotherThreadPollsDuringTheRequest() throws Exception {
        QueuePair queuePair = connected();
        queuePair.sendQueue().send(1, region, 0, 1);
        queuePair.sendQueue().flush();
        driverOf(queuePair).completeSend(0);
        FakeProvider.FakeCompletionQueue driver = (FakeProvider.FakeCompletionQueue) completions.driver;
        driver.afterLook = driver.completed::clear;

        completions.requestWakeUp(() -> seen.add("woken"));

        assertThat(seen).containsExactly("woken");
    }

    @Test
    void askingForAnEventHandsOverTheWorkersThatAWaitForEventsDoesNotDrive() throws Exception {
        completions.requestEvent(device.events());
        device.worker(1).createCompletionQueue(1).requestEvent(device.events());
        assertThat(provider.handOvers).hasToString("[0, 1, 0]");
    }

    @Test
    void exemptionsOfNestedLibrariesAddUp() {
        Guard guard = device.guard();
        Runnable blocking = () -> guard.checkMayBlock("a call", "make none");
        Guard.callBack(
                "a hook",
                null,
                () -> guard.exempt(
                        Set.of(GuardReport.Check.BLOCKING),
                        () -> guard.exempt(Set.of(GuardReport.Check.LEAK), () -> {
                            blocking.run();
                            return seen.add("ran");
                        })));
        assertThat(seen).containsExactly("ran");
        assertThat(guard.reports()).isEmpty();

        Guard.callBack("a hook", null, blocking);
        assertThat(guard.reports()).hasSize(1);
    }

    @Test
    void aTaskMayCloseItsOwnDevice() throws Exception {
        device.worker(0).execute(() -> {
            device.close();
            seen.add(device.isClosed());
        });
        assertThat(next()).isEqualTo(true);
    }

    @Test
    void newConnectionsGoToTheWorkerWithTheFewestQueues() throws Exception {
        List<CompletionQueue> queues = new ArrayList<>();
        while (queues.size() < 5) {
            queues.add(device.nextWorker().createCompletionQueue(1));
        }
        assertThat(queues).extracting(queue -> queue.worker().index()).containsExactlyInAnyOrder(0, 1, 1, 2, 2);
        queues.stream().filter(queue -> queue.worker().index() == 2).forEach(Resource::close);
        assertThat(device.nextWorker().index()).isEqualTo(2);
    }

    @Test
    void whatBelongsTogetherIsRefusedOnTwoWorkers() throws Exception {
        CompletionQueue other = device.worker(1).createCompletionQueue(8);
        assertThatThrownBy(() -> domain.createQueuePair(
                        QueuePairOptions.reliable(completions).withReceiveCompletions(other)))
                .hasMessageContaining("create both on one worker");

        assertThatThrownBy(() -> other.requestTask(device.worker(0).newTask(() -> {})))
                .hasMessageContaining("the task is of worker 0");
        assertThatThrownBy(() -> device.worker(3)).hasMessageContaining("from 0 to 2");
    }

    @Test
    void eventsReachTheirHandlerInOrderPastOneThatThrows() throws Exception {
        EventQueue events = device.worker(0).createEventQueue(event -> {
            seen.add(event);
            throw new IllegalStateException("planted");
        });
        events.add(new Event.PortChanged(false));
        events.add(new Event.PortChanged(true));
        assertThat(List.of(next(), next())).containsExactly(new Event.PortChanged(false), new Event.PortChanged(true));
    }

    /** Such a thread parks without a deadline until the last two seconds. */
    @Test
    void aVirtualThreadStillMeetsAFarDeadline() throws Exception {
        FutureTask<Boolean> wait = new FutureTask<>(() -> completions.await(Duration.ofMillis(2100)));
        long began = device.nanoTime();
        Thread.startVirtualThread(wait);
        assertThat(wait.get(30, SECONDS)).isFalse();
        assertThat(device.nanoTime() - began).isGreaterThanOrEqualTo(2_100_000_000L);
    }

    private Object next() throws InterruptedException {
        Object next = seen.poll(30, SECONDS);
        assertThat(next).isNotNull();
        return next;
    }
}
