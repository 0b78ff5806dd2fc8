package dev.verbena.nfs.client;

import dev.verbena.common.Threads;
import java.io.InterruptedIOException;
import java.util.concurrent.CountDownLatch;

/** A change for whose reply its own thread still waits, which it does within the patience. Thread-safe. */
final class RunningChange implements ChangeOrder.Change, AutoCloseable {
    private final ChangeOrder order;
    private final ChangeScope scope;
    private final CountDownLatch ended = new CountDownLatch(1);

    private RunningChange(ChangeOrder order, ChangeScope scope) {
        this.order = order;
        this.scope = scope;
    }

    /** Keeps a change in the order until it is closed. */
    static RunningChange enter(ChangeOrder order, ChangeScope scope) {
        RunningChange change = new RunningChange(order, scope);
        order.addUnderWay(change);
        return change;
    }

    @Override
    public ChangeScope scope() {
        return scope;
    }

    @Override
    public void settle() throws InterruptedIOException {
        try {
            ended.await();
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
    }

    @Override
    public void close() {
        order.remove(this);
        ended.countDown();
    }
}
