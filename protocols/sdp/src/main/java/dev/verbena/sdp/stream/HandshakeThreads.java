package dev.verbena.sdp.stream;

import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.TimeUnit;

/** Threads for the short blocking steps that set a connection up. They are platform threads, since the program may keep every carrier busy. */
public final class HandshakeThreads {
    private static final int MAX_THREADS = 32;

    private HandshakeThreads() {}

    /** Returns a pool that reuses idle threads before it starts more, and ends them after a second. Its queue has at most one task for each socket. */
    public static Executor named(String name) {
        return new ForkJoinPool(
                MAX_THREADS,
                pool -> {
                    ForkJoinWorkerThread thread = ForkJoinPool.defaultForkJoinWorkerThreadFactory.newThread(pool);
                    thread.setName(name);
                    return thread;
                },
                null,
                true,
                0,
                MAX_THREADS,
                0,
                _ -> true,
                1,
                TimeUnit.SECONDS);
    }
}
