package dev.verbena;

import java.util.concurrent.locks.ReentrantLock;

/** The reentrant lock of a {@link Device} that is held to create or close anything, and never to post or poll. */
final class LifecycleLock implements AutoCloseable {
    private final ReentrantLock lock = new ReentrantLock();

    /** Takes the lock, until the end of the caller's try-with-resources. */
    LifecycleLock hold() {
        lock.lock();
        return this;
    }

    @Override
    public void close() {
        lock.unlock();
    }
}
