package dev.verbena.sdp.stream;

import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import java.io.Closeable;
import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** A daemon thread that repeats a blocking call on one socket. Once {@link #close} has returned, the socket's port is free. Thread-safe. */
public final class ServingThread {
    /** A call that fails, as for want of descriptors, is likely to fail again at once. */
    private static final long PAUSE_NANOS = 100_000_000;

    private final Closeable socket;
    private final Thread thread;
    private volatile boolean closed;

    public ServingThread(String name, Closeable socket, Step step) {
        this.socket = socket;
        thread = Thread.ofPlatform()
                .daemon()
                .name(name)
                .inheritInheritableThreadLocals(false)
                .unstarted(() -> serve(step));
    }

    public void start() {
        thread.start();
    }

    private void serve(Step step) {
        while (!closed) {
            try {
                step.take();
            } catch (IOException e) {
                if (!closed) {
                    LockSupport.parkNanos(PAUSE_NANOS);
                }
            }
        }
    }

    /** Closes the socket, and waits for the thread. Linux keeps a closed socket's port for as long as a call on it is under way. */
    public void close() {
        closed = true;
        try {
            socket.close();
        } catch (IOException e) {
            Log.warn("cannot close " + socket, e);
        }
        LockSupport.unpark(thread);
        if (thread.isAlive()) {
            Threads.awaitEnd(thread);
        }
    }

    /** One call, and what follows from it. */
    public interface Step {
        void take() throws IOException;
    }
}
