package dev.verbena.soft;

import dev.verbena.RdmaException;
import dev.verbena.soft.fault.FaultyNetwork;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.Poller;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.Scheduler;
import dev.verbena.spi.WorkerDriver;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One shard of a software device: its sockets, timers and queue pairs, and the lock that guards them all.
 *
 * <p>Whoever comes by does the work: a thread that flushes sends, and a thread that polls reads the sockets. Neither waits for the lock. If it
 * is taken, they leave a {@link LockedTask} for its holder. When nobody polls, the background thread takes over.
 *
 * <p>No thread waits for the lock of one worker while it holds that of another.
 */
public final class SoftWorker implements WorkerDriver, Poller.Background {

    private static final int MAX_TASK_ROUNDS = 4;
    private static final int MAX_DRAIN_ROUNDS = 8;

    final QueuePairTable queuePairs;
    final Counters counters;

    private final int index;
    private final Network network;
    private final Scheduler scheduler;
    private final Consumer<Throwable> onCrash;
    private final ReentrantLock lock = new ReentrantLock();
    private final AtomicReference<@Nullable LockedTask> tasks = new AtomicReference<>();
    private final Standby standby;
    private final Timers timers = new Timers();
    private final AtomicInteger batches = new AtomicInteger();
    private volatile @Nullable LockedTask afterBatch;
    /** Threads without the lock ask whether it is empty, and a stale answer only costs them time. */
    private final PolledTransports transports = new PolledTransports();

    private final PollPacer pacer;

    private volatile boolean backgroundWaits;

    private long backgroundWakesAt;

    private boolean stopped;

    /** {@code onCrash} is told, under the lock, of an exception that no connection could be blamed for. */
    SoftWorker(int index, Network network, QueuePairTable queuePairs, Counters counters, Consumer<Throwable> onCrash) {
        this.index = index;
        this.queuePairs = queuePairs;
        this.counters = counters;
        this.network = network;
        this.scheduler = network.scheduler();
        this.onCrash = onCrash;
        standby = new Standby(now());
        pacer = new PollPacer(now());
    }

    static SoftWorker of(QueuePairSetup setup) {
        return ((SoftCompletionQueue) setup.sendCompletions()).worker;
    }

    public int index() {
        return index;
    }

    public Network network() {
        return network;
    }

    /** Under the lock. Does not allocate. */
    public @Nullable SoftQueuePair findQueuePair(int number) {
        return queuePairs.find(number);
    }

    /** Adds to a counter of the device. Under the lock. */
    public void count(Counter counter, long amount) {
        counters.add(counter, amount);
    }

    /** Has a transport polled until it falls quiet, and armed anew before the worker sleeps. Under the lock. */
    public void activate(PolledTransport transport) {
        transports.add(transport);

        if (backgroundWaits) {
            network.summonBackground();
        }
    }

    /** Forgets a transport that has closed. Under the lock. */
    public void deactivate(PolledTransport transport) {
        transports.remove(transport);
    }

    public long now() {
        return scheduler.nanoTime();
    }

    public Timer newTimer(Runnable action) {
        return new Timer(this, action);
    }

    /** Takes the lock, to create, change or close something. A poll iteration is bounded, and so is this wait. */
    public void lock() {
        lock.lock();
    }

    /** Releases the lock, and does what others left for its holder. */
    public void unlock() {
        lock.unlock();
        runLeftTasks();
    }

    public void locked(Runnable action) {
        lock();
        try {
            action.run();
        } finally {
            unlock();
        }
    }

    /** Calls an action under the lock, and returns its result. */
    public <T extends @Nullable Object, E extends Exception> T call(Action<T, E> action) throws E {
        lock();
        try {
            return action.call();
        } finally {
            unlock();
        }
    }

    /** Has a task run under the lock, after those submitted before: right now if the lock is free. Neither blocks nor allocates. */
    public void submit(LockedTask task) {
        if (tasks.get() == null && !lock.isHeldByCurrentThread() && lock.tryLock()) {
            try {
                run(task);
            } finally {
                unlock();
            }
            return;
        }
        // A task that is found queued must yet see what this thread wrote.
        VarHandle.fullFence();
        if (task.queued.compareAndSet(false, true)) {
            do {
                task.next = tasks.get();
            } while (!tasks.compareAndSet(task.next, task));
        }
        runLeftTasks();
    }

    /** Runs an action now if the caller holds the lock, and else {@linkplain #submit submits} it. */
    public void runOrSubmit(Runnable action) {
        if (lock.isHeldByCurrentThread()) {
            action.run();
        } else {
            submit(new LockedTask(action));
        }
    }

    private void runLeftTasks() {
        for (int round = 0; tasks.get() != null && !lock.isHeldByCurrentThread(); round++) {
            if (round == MAX_TASK_ROUNDS) {
                network.summonBackground();
                return;
            }
            if (!lock.tryLock()) {
                return;
            }
            try {
                runTasks();
            } finally {
                lock.unlock();
            }
        }
    }

    private void runTasks() {
        // The stack has the newest on top.
        LockedTask oldest = null;
        for (LockedTask task = tasks.getAndSet(null), next; task != null; task = next) {
            next = task.next;
            task.next = oldest;
            oldest = task;
        }
        for (LockedTask task = oldest, next; task != null; task = next) {
            next = task.next;
            task.next = null;
            task.queued.set(false);
            run(task);
        }
    }

    private void run(LockedTask task) {
        try {
            // Once the worker has stopped, what a task would use may have been freed.
            if (!stopped) {
                task.action.run();
            }
        } catch (RuntimeException e) {
            onCrash.accept(e);
        }
    }

    @Override
    public int progress() {
        int count = 0;
        long now = pacer.time();
        if (!pacer.mayReuseTime() || backgroundWaits) {
            now = now();
            pacer.onClockRead(now, !transports.isEmpty());
            standby.onPoll(now);
        }
        if (mayDispatch() && !lock.isHeldByCurrentThread() && lock.tryLock()) {
            try {
                // Left where it is, the background thread would be woken in vain for each packet.
                count = mayDispatch() ? iterate(now) : 0;
                if (count > 0 && backgroundWaits) {
                    network.summonBackground();
                }
            } finally {
                unlock();
            }
        }
        return count;
    }

    /** Reads the sockets a few times, from a {@link LockedTask}. Returns whether that has emptied them. */
    public boolean drainSockets() {
        try {
            for (int round = 0; round < MAX_DRAIN_ROUNDS && mayDispatch(); round++) {
                if (network.dispatch() == 0) {
                    return true;
                }
            }
        } catch (IOException e) {
            onCrash.accept(e);
        }
        return false;
    }

    private boolean mayDispatch() {
        return !backgroundWaits || network.dispatchesWhileWaiting();
    }

    private int iterate(long now) {
        if (stopped) {
            return 0;
        }
        try {
            if (transports.isEmpty()) {
                return network.dispatch() + timers.fireDue(now);
            }
            if (!backgroundWaits) {
                transports.disarm();
            }
            return pacer.areSocketsDue(now) ? iterateAll(now) : transports.progress();
        } catch (IOException | RuntimeException e) {
            onCrash.accept(e);
            return 0;
        }
    }

    private int iterateAll(long now) throws IOException {
        int count = network.dispatch();
        pacer.onSocketsAsked(now, count > 0);
        count += transports.progress();
        transports.sweep(now);

        return count + timers.fireDue(now);
    }

    @Override
    public CompletionQueueDriver createCompletionQueue(int depth, CompletionQueueDriver.Events events)
            throws RdmaException {
        FaultyNetwork faults = FaultyNetwork.in(network);
        if (faults != null) {
            faults.verbFaults().countCall("ibv_create_cq");
        }
        return new SoftCompletionQueue(this, depth, events);
    }

    @Override
    public void idle(long nanos) {
        // What arrives in memory would not end a wait for the sockets.
        network.idle(transports.isEmpty() ? nanos : 0, hasSleepers());
    }

    @Override
    public void beginSleep(boolean isPolled) {
        if (standby.beginSleep(isPolled, now())) {
            network.resumeBackground();
        }
    }

    boolean hasSleepers() {
        return standby.hasSleepers();
    }

    @Override
    public void endSleep() {
        standby.endSleep();
    }

    @Override
    public void beginBatch() {
        batches.getAndIncrement();
    }

    @Override
    public void endBatch() {
        batches.getAndDecrement();
        LockedTask task = afterBatch;
        if (task != null) {
            afterBatch = null;
            submit(task);
        }
    }

    /**
     * If woken threads are about to post, returns true and submits the task once they have run. They may be slow to, so the caller needs a
     * timer as well. Called under the lock, and always with the same task.
     */
    public boolean deferUntilBatchEnds(LockedTask task) {
        if (batches.get() <= 0) {
            return false;
        }
        afterBatch = task;
        return batches.get() > 0;
    }

    @Override
    public long standbyNanosLeft() {
        return standby.napNanos(now(), batches.get() > 0, lock.isLocked());
    }

    @Override
    public int work() {
        backgroundWaits = false;
        lock();
        try {
            runTasks();
            long now = now();
            // A socket or a timer may have woken this thread.
            pacer.makeSocketsDue(now);
            return iterate(now);
        } finally {
            unlock();
        }
    }

    @Override
    public long beginWait() {
        lock();
        try {
            long now = now();
            long wait = tasks.get() != null ? 0 : timers.nanosToNext(now);
            if (wait > 0 && !transports.arm()) {
                wait = 0;
            }
            backgroundWakesAt = now + wait;
            backgroundWaits = true;
            return wait;
        } finally {
            unlock();
        }
    }

    @Override
    public void endWait() {
        backgroundWaits = false;
        runLeftTasks();
    }

    @Override
    public void onCrash(Throwable cause) {
        locked(() -> onCrash.accept(cause));
    }

    void schedule(Timer timer) {
        timers.add(timer);
        if (backgroundWaits && timer.dueNanos - backgroundWakesAt < 0) {
            backgroundWakesAt = timer.dueNanos;
            network.summonBackground();
        }
    }

    void cancel(Timer timer) {
        timers.remove(timer);
    }

    void stop() {
        locked(() -> stopped = true);
    }

    /** What {@link #call} runs. */
    public interface Action<T extends @Nullable Object, E extends Exception> {
        T call() throws E;
    }
}
