package dev.verbena.soft.net;

import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Makes system calls that a peer can block for ever, so that no worker has to. Its threads exist only while there are calls. Each user limits
 * what it queues. Thread-safe.
 */
final class BlockingCalls {
    private static final long KEEP_ALIVE_MILLIS = 100;

    private final ThreadPoolExecutor pool;

    BlockingCalls(String threadName, int maxThreads) {
        this(
                Thread.ofPlatform()
                        .daemon()
                        .name(threadName)
                        .inheritInheritableThreadLocals(false)
                        .factory(),
                maxThreads);
    }

    BlockingCalls(ThreadFactory threads, int maxThreads) {
        pool = new ThreadPoolExecutor(
                maxThreads, maxThreads, KEEP_ALIVE_MILLIS, TimeUnit.MILLISECONDS, new LinkedBlockingQueue<>(), threads);
        pool.allowCoreThreadTimeOut(true);
    }

    /** Queues a call. If the system has no thread to give, it waits for that of a later call. */
    void submit(Runnable call) {
        // After a failure of execute, nobody could tell whether the call was queued.
        pool.getQueue().add(call);
        try {
            pool.prestartCoreThread();
        } catch (OutOfMemoryError noThread) {
            // These calls only free things, which is no reason to fail the caller's device.
        }
    }

    /** Takes a call out of the queue, if it is still there. */
    void cancel(Runnable call) {
        pool.remove(call);
    }
}
