package dev.verbena.common;

import java.util.concurrent.locks.Lock;

/** Holds a lock for the length of a try-with-resources statement. */
public interface LockGuard extends AutoCloseable {
    static LockGuard lock(Lock lock) {
        lock.lock();
        return lock::unlock;
    }

    @Override
    void close();
}
