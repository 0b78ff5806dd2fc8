package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** A call that runs on a thread of its own. */
final class Call<T> {
    private final FutureTask<T> task;
    private final Thread thread;

    private Call(Thread.Builder threads, Callable<T> call) {
        task = new FutureTask<>(call);
        thread = threads.start(task);
    }

    static <T> Call<T> start(Callable<T> call) {
        return new Call<>(Thread.ofPlatform().daemon(), call);
    }

    /** Returns once the call waits. It is on a virtual thread, which shows that. */
    static <T> Call<T> blocked(Callable<T> call) {
        Call<T> started = new Call<>(Thread.ofVirtual(), call);
        until(() -> started.thread.getState() != Thread.State.RUNNABLE);
        return started;
    }

    static byte[] random(int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(length).nextBytes(bytes);
        return bytes;
    }

    Call<T> interrupt() {
        thread.interrupt();
        return this;
    }

    void awaitEnd() throws InterruptedException {
        thread.join();
    }

    T result() throws Exception {
        return task.get();
    }

    Throwable failure() {
        return catchThrowable(task::get).getCause();
    }
}
