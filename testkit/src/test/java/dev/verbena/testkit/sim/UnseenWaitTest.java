package dev.verbena.testkit.sim;

import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import java.time.Duration;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Waits outside the simulator. Real time is the subject here, so some tests let it pass. */
class UnseenWaitTest {
    private static final Duration HOUR = Duration.ofHours(1);

    /** Longer than a wait may last with nothing running. */
    private static final Duration A_WHILE = Duration.ofMillis(900);

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    /** A wait, and what ends it. */
    record Wait(String name, Executable block, Runnable release) {
        @Override
        public String toString() {
            return name;
        }
    }

    static Stream<Wait> waits() {
        CompletableFuture<Integer> got = new CompletableFuture<>();
        CompletableFuture<Integer> timed = new CompletableFuture<>();
        CompletableFuture<Integer> joined = new CompletableFuture<>();
        CountDownLatch latch = new CountDownLatch(1);
        BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(1);
        AtomicBoolean notified = new AtomicBoolean();
        AtomicBoolean polled = new AtomicBoolean();
        return Stream.of(
                new Wait("CompletableFuture.get", got::get, () -> got.complete(1)),
                new Wait("CompletableFuture.get", () -> timed.get(10, MINUTES), () -> timed.complete(1)),
                new Wait("CompletableFuture.join", joined::join, () -> joined.complete(1)),
                new Wait("CountDownLatch.await", latch::await, latch::countDown),
                new Wait("ArrayBlockingQueue.take", queue::take, () -> queue.add(1)),
                new Wait("Object.wait", () -> waitFor(notified), () -> announce(notified)),
                new Wait("Thread.sleep", () -> sleepUntil(polled), () -> polled.set(true)));
    }

    private static void waitFor(AtomicBoolean flag) throws InterruptedException {
        synchronized (flag) {
            while (!flag.get()) {
                flag.wait();
            }
        }
    }

    private static void announce(AtomicBoolean flag) {
        synchronized (flag) {
            flag.set(true);
            flag.notifyAll();
        }
    }

    private static void sleepUntil(AtomicBoolean flag) throws InterruptedException {
        while (!flag.get()) {
            Thread.sleep(5);
        }
    }

    @ParameterizedTest
    @MethodSource("waits")
    void theDriverIsFreedAndToldByItsNextCall(Wait wait) throws Throwable {
        startAfterAnHour(wait.release);

        wait.block.execute();

        assertFails(world::settle, wait.name + " at ", Thread.currentThread().getName(), "runUntil");
        assertThat(Thread.currentThread().isInterrupted()).isFalse();
    }

    @ParameterizedTest
    @MethodSource("waits")
    void aSimulatedThreadFailsTheWaitOfTheDriver(Wait wait) {
        startAfterAnHour(wait.release);
        Future<?> blocked = start("blocked", wait.block);

        assertFails(blocked::get, wait.name + " at ", "\"blocked\"", "runUntil");
    }

    @Test
    void aTaskThatIsAMethodReferenceIsNamedByItsCall() {
        Future<?> blocked = world.start("blocked", new CompletableFuture<>()::get);

        assertFails(blocked::get, "blocked in CompletableFuture.get.");
    }

    @Test
    void joiningASimulatedThreadIsNamed() throws InterruptedException {
        world.scheduler.start("sleeper", () -> world.runFor(HOUR)).join();

        assertFails(world::digest, "Thread.join");
    }

    @Test
    void aWaitThatNothingEndsIsInterruptedAndNamedOnClosing() {
        assertThatExceptionOfType(InterruptedException.class).isThrownBy(new CompletableFuture<>()::get);

        assertFails(world::close, "CompletableFuture.get");
    }

    @Test
    void aThreadThatNothingFreesDoesNotHoldUpClosing() {
        CompletableFuture<Integer> never = new CompletableFuture<>();
        var _ = start("blocked", never::join);

        assertFails(world::close, "CompletableFuture.join");
        never.complete(1);
    }

    @Test
    void aMonitorThatAWaitingThreadHoldsIsNamedWithItsOwner() {
        Object lock = new Object();
        for (String name : new String[] {"owner", "second"}) {
            var _ = start(name, () -> {
                synchronized (lock) {
                    world.scheduler.park(world.scheduler.nanoTime() + HOUR.toNanos());
                }
            });
            if (name.equals("owner")) {
                world.settle();
            }
        }

        assertFails(world::settle, "\"second\" blocked in a synchronized block", "\"owner\" holds the lock");
    }

    @Test
    void theDriverGetsALockWhoseOwnerWaitsForEver() {
        ReentrantLock lock = new ReentrantLock();
        var _ = start("owner", () -> {
            lock.lock();
            try {
                world.scheduler.park(
                        world.scheduler.nanoTime() + Duration.ofDays(10_000).toNanos());
            } finally {
                lock.unlock();
            }
        });
        world.settle();

        lock.lock();
        try {
            assertFails(world::settle, "ReentrantLock.lock", "\"owner\" holds the lock");
        } finally {
            lock.unlock();
        }
    }

    @Test
    void aConditionThatBlocksIsNamed() {
        CompletableFuture<Boolean> answer = new CompletableFuture<>();
        startAfterAnHour(() -> answer.complete(true));

        assertFails(() -> world.runUntil(answer::join, HOUR), "CompletableFuture.join");
    }

    @Test
    void aSecondThreadOfTheTestsOwnIsRefused() {
        FutureTask<?> other = new FutureTask<>(world::settle, null);

        assertFails(
                () -> world.runUntil(
                        () -> {
                            Thread.ofPlatform().name("other").start(other);
                            while (!other.isDone()) {
                                Thread.onSpinWait();
                            }
                            return true;
                        },
                        HOUR),
                "\"other\"",
                "both use the simulation",
                "Simulation.start");
        assertThat(other.exceptionNow()).hasMessageContaining("both use the simulation");
    }

    @Test
    void anotherThreadMayDriveWhileTheFirstWaitsForIt() {
        assertTimeoutPreemptively(Duration.ofMinutes(1), () -> {
            work();
            world.runFor(HOUR);
        });
        world.runFor(HOUR);

        assertThat(world.elapsed()).hasHours(2);
    }

    @Test
    void drivingAnotherSimulationIsNoWait() {
        try (SimulatedWorld other = new SimulatedWorld(SimulationOptions.seeded(2))) {
            other.scheduler.start("blocked", new CompletableFuture<>().completeOnTimeout(0, 3, SECONDS)::join);
            assertFails(other::settle, "seed 2");
        }

        world.settle();
    }

    @Test
    void aSimulationThatOtherCodeLeftOpenInterruptsNobody() throws Exception {
        world.close();
        SimulatedWorld leftOpen =
                SimulatedWorld.class.getConstructor(SimulationOptions.class).newInstance(SimulationOptions.seeded(2));

        assertThat(new CountDownLatch(1).await(4, SECONDS)).isFalse();

        assertFails(leftOpen::close, "CountDownLatch.await");
    }

    @ParameterizedTest
    @ValueSource(strings = {"computes", "computes on a virtual thread", "sleeps", "holds a lock"})
    void aWaitForARealThreadPasses(String how) throws Throwable {
        Executable wait = () -> waitForRealThread(how);
        Future<?> waiter = start("waiter", wait);

        wait.execute();
        assertThat(waiter).isNotDone();
        waiter.get();

        assertThat(world.elapsed()).isZero();
    }

    private static void waitForRealThread(String how) throws Exception {
        Object lock = new Object();
        CountDownLatch locked = new CountDownLatch(1);
        Callable<Object> job = () -> {
            switch (how) {
                case "sleeps" -> Thread.sleep(A_WHILE);
                case "holds a lock" -> {
                    synchronized (lock) {
                        locked.countDown();
                        return new CountDownLatch(1).await(A_WHILE.toNanos(), NANOSECONDS);
                    }
                }
                default -> work();
            }
            locked.countDown();
            return how;
        };
        FutureTask<Object> task = new FutureTask<>(job);
        (how.contains("virtual") ? Thread.ofVirtual() : Thread.ofPlatform()).start(task);
        locked.await();
        synchronized (lock) {
            assertThat(locked.getCount()).isZero();
        }
        task.get();
    }

    private static void work() {
        for (long began = System.nanoTime(); System.nanoTime() - began < A_WHILE.toNanos(); ) {
            Thread.onSpinWait();
        }
    }

    private void startAfterAnHour(Runnable action) {
        var _ = start("releaser", () -> {
            world.scheduler.park(world.scheduler.nanoTime() + HOUR.toNanos());
            action.run();
        });
    }

    private Future<?> start(String name, Executable task) {
        return world.start(name, () -> {
            try {
                task.execute();
                return name;
            } catch (Throwable e) {
                throw new Exception(e);
            }
        });
    }

    private static void assertFails(Executable call, String... texts) {
        assertThatIllegalStateException().isThrownBy(call::execute).withMessageContainingAll(texts);
    }
}
