package dev.verbena.testkit.suite;

import static dev.verbena.testkit.suite.SuiteAssertions.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/** A blocking call on a virtual thread of its own. */
final class Call<T> {
    private final FutureTask<T> task;
    private final Thread thread;

    private Call(Callable<T> body) {
        task = new FutureTask<>(body);
        thread = Thread.startVirtualThread(task);
    }

    static <T> Call<T> start(Callable<T> body) {
        return new Call<>(body);
    }

    static Call<Boolean> run(Action body) {
        return start(() -> {
            body.run();
            return true;
        });
    }

    /** Runs {@code count} numbered copies of a job at once, and waits for all of them. */
    static void inParallel(int count, Job job) throws Exception {
        CyclicBarrier together = new CyclicBarrier(count);
        List<Call<Boolean>> calls = IntStream.range(0, count)
                .mapToObj(number -> run(() -> {
                    together.await();
                    job.run(number);
                }))
                .toList();
        for (Call<Boolean> call : calls) {
            // A job may be long. Each of its own waits has a deadline, and so has the test.
            call.thread.join();
            call.result();
        }
    }

    /** Waits until the call sleeps with a deadline, which tells a wait in Verbena from a wait for a lock. */
    Call<T> blocked() {
        // A wait without a deadline parks with no blocker, which tells it from a wait for a lock.
        SuiteAssertions.until(
                "the call blocks",
                () -> task.isDone()
                        || thread.getState() == Thread.State.TIMED_WAITING
                        || (thread.getState() == Thread.State.WAITING && LockSupport.getBlocker(thread) == null));
        assertThat(task).as("a call that should block").isNotDone();
        return this;
    }

    /** Waits until the call has brought a condition about. If the call fails first, its failure is the test's. */
    void until(String what, BooleanSupplier condition) throws Exception {
        SuiteAssertions.until(what, () -> condition.getAsBoolean() || task.isDone());
        if (!condition.getAsBoolean()) {
            result();
            throw new AssertionError("the call returned before " + what);
        }
    }

    void interrupt() {
        thread.interrupt();
    }

    boolean isInterrupted() {
        return thread.isInterrupted();
    }

    /** Returns what the call returned, or throws what it threw. */
    T result() throws Exception {
        try {
            return task.get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            if (e.getCause() instanceof Exception thrown) {
                throw thrown;
            }
            throw new AssertionError(e.getCause());
        }
    }

    interface Action {
        void run() throws Exception;
    }

    interface Job {
        void run(int number) throws Exception;
    }
}
