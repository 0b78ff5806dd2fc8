package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.Owner;
import dev.verbena.guard.PolledQueue;
import dev.verbena.internal.Checks;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkRequest;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Where finished requests are reported. One thread at a time may {@link #poll}; any thread may wait.
 *
 * <p>A completion that finds the queue full is an overrun: the queue is of no more use, and its queue pairs end.
 */
public final class CompletionQueue extends Resource {
    final CompletionQueueDriver driver;

    /** Guarded by the device's lifecycle lock. */
    boolean servesSharedReceives;

    private final Worker worker;
    private volatile int depth;

    // The requests for a notification, one of each kind. Whoever takes one answers it.
    private final AtomicReference<@Nullable Task> taskWanted = new AtomicReference<>();
    private final AtomicReference<@Nullable Runnable> wakeUpWanted = new AtomicReference<>();
    private final AtomicReference<@Nullable EventQueue> eventWanted = new AtomicReference<>();

    private final WaitQueue waiters = new WaitQueue();
    private final Event completionsReady = new Event.CompletionsReady(this);
    private final BooleanSupplier ready;
    private final BooleanSupplier armedAndReady;

    private volatile boolean overrun;
    private volatile boolean wokenUp;

    /** Whether a task, a hook or an event was ever asked for. Until then, a notification spares itself their cache lines. */
    private volatile boolean hasHadRequests;

    /** The driver takes one consumer at a time, so a close that finds this set leaves the queue to the poller. */
    private volatile boolean polling;

    private boolean emptied;

    /** Runs at each notification, on the provider's time. */
    volatile @Nullable Runnable onNotified;

    // Null while the guard is off.
    private final @Nullable Owner owner;
    private final @Nullable PolledQueue polled;

    @SuppressWarnings("NonAtomicVolatileUpdate") // Under the lifecycle lock.
    CompletionQueue(Worker worker, int depth) throws RdmaException {
        super(worker.device());
        this.worker = worker;
        this.depth = depth;
        ready = () -> wokenUp || isPollable();
        armedAndReady = () -> wokenUp || armAndCheck();
        this.driver = worker.driver.createCompletionQueue(depth, new CompletionQueueDriver.Events() {
            @Override
            public void onCompletion() {
                announce();
            }

            @Override
            public void onOverrun() {
                overrun = true;
                device.events().add(new Event.CompletionQueueOverrun(CompletionQueue.this));
                announce();
            }
        });
        owner = device.guard().newOwner(() -> "the " + this);
        polled = device.guard().watchPolling(this, () -> !isClosed() && driver.hasCompletions());
        worker.completionQueues++;
    }

    /** Gives up ownership, so that another thread may poll. Only the {@link Guard} takes note. */
    public void handOver() {
        if (owner != null) {
            owner.handOver();
        }
        if (polled != null) {
            polled.onHandOver();
        }
    }

    public Worker worker() {
        return worker;
    }

    public int depth() {
        return depth;
    }

    /**
     * Changes the depth, and keeps the completions that are waiting. For the thread that polls. Needs {@link Feature#COMPLETION_QUEUE_RESIZE}.
     *
     * @throws IllegalArgumentException if more completions are waiting than would fit
     * @throws RdmaException if the heap has no room, or the queue has overrun
     */
    public void resize(int depth) throws RdmaException {
        Capabilities capabilities = device.capabilities();
        capabilities.require(Feature.COMPLETION_QUEUE_RESIZE);
        capabilities.requireWithin(
                Limit.COMPLETION_QUEUE_DEPTH, Checks.atLeast("depth", depth, 1), "use several completion queues");
        if (owner != null) {
            owner.use();
        }
        try (var _ = device.lifecycle.hold()) {
            requireOpen();
            if (overrun) {
                throw overrunError();
            }
            HeapShare heap = device.heapShare;
            long growth = heap.ofCompletions(depth) - heap.ofCompletions(this.depth);
            if (growth > 0) {
                heap.takeMore(growth);
            }
            if (!driver.resize(depth)) {
                heap.giveBack(Math.max(growth, 0));
                throw new IllegalArgumentException(
                        "more than " + depth + " completions are waiting in the " + this + "; poll them first");
            }
            heap.giveBack(Math.max(-growth, 0));
            heapBytes += growth;
            this.depth = depth;
        }
    }

    /**
     * Hands up to {@code limit} completions to a handler, without blocking or allocating. On a software device this also
     * does the device's work. If the handler throws, the completion that it was given counts as taken.
     *
     * @return how many it handed over
     * @throws UncheckedIOException once an overrun queue has given up all that it held
     */
    public int poll(CompletionHandler handler, int limit) {
        Checks.atLeast("limit", limit, 1);
        requireOpen();
        if (owner != null) {
            owner.use();
        }
        if (polled != null) {
            polled.onPoll();
        }
        // A worker's loop drives the device once for all its queues.
        if (!worker.isCurrentThread() || !driver.hasCompletions()) {
            driver.refill(limit);
        }
        if (!driver.hasCompletions() && !overrun) {
            return 0;
        }
        Callbacks callbacks = Callbacks.ofThisThread();
        callbacks.enter(this);
        polling = true;
        try {
            return drain(handler, limit);
        } finally {
            callbacks.exit();
            polling = false;
            if (isClosed()) {
                emptyAndCloseDriver();
            }
        }
    }

    /** Hands over what is ready, without driving the device. */
    int drain(CompletionHandler handler, int limit) {
        int count = 0;
        for (WorkRequest next; count < limit && !isClosed() && (next = driver.next()) != null; ) {
            if (((Request) next).deliverTo(handler)) {
                count++;
            }
        }
        worker.waiting.onCompletions(count);
        if (count == 0 && overrun) {
            throw new UncheckedIOException(overrunError());
        }
        return count;
    }

    /**
     * Waits until there is a completion to poll. Parks a virtual thread without pinning it.
     *
     * @return false if the time ran out, or {@link #wakeUp} was called
     * @throws RdmaException if the queue has overrun or is closed, or the thread is interrupted
     */
    public boolean await(Duration timeout) throws RdmaException {
        device.guard().waiting(timeout);
        return awaitUntil(device.waiting.deadlineAfter(timeout));
    }

    boolean awaitUntil(long deadlineNanos) throws RdmaException {
        if (!ready.getAsBoolean()) {
            waiters.pollAndAwait(worker.waiting, ready, armedAndReady, deadlineNanos);
        }
        if (wokenUp) {
            wokenUp = false;
        }
        if (isClosed()) {
            throw new RdmaException(Reason.CLOSED, this + " is closed");
        }
        if (overrun) {
            throw overrunError();
        }
        return driver.hasCompletions();
    }

    /** Ends the current wait or, if there is none, the next. */
    public void wakeUp() {
        wokenUp = true;
        waiters.wakeAll();
    }

    /**
     * Asks for one {@link Event.CompletionsReady} as soon as there is a completion to poll, which may be at once. This is
     * how one loop waits for many queues.
     */
    public void requestEvent(EventQueue events) {
        beginRequest(events);
        answerWhenReady();
        handToDevice(events);
    }

    /**
     * Asks for one {@link Event.CompletionsReady} when the next completion arrives, as {@code ibv_req_notify_cq} does. Those that are here already
     * do not count, so poll once more afterwards.
     */
    public void requestNextEvent(EventQueue events) {
        beginRequest(events);
        driver.arm(false);
        handToDevice(events);
    }

    /**
     * Asks for one {@link Event.CompletionsReady} when the next {@linkplain StagedSend#solicited solicited} receive or
     * failure arrives. Those that are here already do not count, so poll once more afterwards. After an {@link #await}, it may come for any completion.
     */
    public void requestSolicitedEvent(EventQueue events) {
        beginRequest(events);
        driver.arm(true);
        handToDevice(events);
    }

    /**
     * Asks for one run of a task as soon as there is a completion to poll, which may be at once. It replaces an earlier request. While any
     * queue has such a request, the worker's thread drives the device between its tasks. Neither blocks nor allocates.
     */
    public void requestTask(Task task) {
        beginRequest();
        if (!task.worker.equals(worker)) {
            throw new IllegalArgumentException(
                    "the task is of " + task.worker + ", but the " + this + " is of " + worker);
        }
        if (driver.hasCompletions()) {
            task.schedule();
            return;
        }
        if (taskWanted.getAndSet(task) == null) {
            worker.loop.armedQueues.getAndIncrement();
        }
        answerWhenReady();
    }

    /**
     * Asks for one run of a hook as soon as there is a completion to poll, which may be at once. It replaces an earlier request. The hook runs
     * on whichever thread drives the device, so it must only wake the loop that polls; see {@link PollSet}.
     */
    public void requestWakeUp(Runnable wakeUp) {
        beginRequest();
        wakeUpWanted.set(requireNonNull(wakeUp));
        answerWhenReady();
    }

    private void beginRequest(EventQueue events) {
        beginRequest();
        events.requireOn(device);
        eventWanted.set(events);
    }

    private void handToDevice(EventQueue events) {
        if (eventWanted.get() != null && !events.drives(worker)) {
            // The caller is about to sleep where this worker cannot see it, so the device's thread takes over now.
            worker.driver.beginSleep(false);
            worker.driver.endSleep();
        }
    }

    private void beginRequest() {
        requireOpen();
        if (!hasHadRequests) {
            hasHadRequests = true;
        }
    }

    /** Answers the requests now, or else leaves that to the next notification. */
    private void answerWhenReady() {
        if (armAndCheck()) {
            answerRequests();
        }
    }

    private void announce() {
        Runnable hook = onNotified;
        if (hook != null) {
            hook.run();
        }
        waiters.wakeAll();
        if (hasHadRequests) {
            answerRequests();
        }
    }

    private void answerRequests() {
        Runnable wakeUp = take(wakeUpWanted);
        if (wakeUp != null) {
            Guard.callBack("the wake-up hook of a completion queue", null, wakeUp);
        }
        Task task = takeTask();
        if (task != null) {
            task.schedule();
        }
        EventQueue events = take(eventWanted);
        if (events != null) {
            events.replace(completionsReady);
        }
    }

    private @Nullable Task takeTask() {
        Task task = take(taskWanted);
        if (task != null) {
            worker.loop.armedQueues.getAndDecrement();
        }
        return task;
    }

    private static <T> @Nullable T take(AtomicReference<@Nullable T> wanted) {
        return wanted.get() == null ? null : wanted.getAndSet(null);
    }

    private boolean isPollable() {
        return isClosed() || overrun || driver.hasCompletions();
    }

    /** Returns true if there is something to poll, and otherwise leaves the queue armed. */
    private boolean armAndCheck() {
        // Arming a queue that is ready would leave it armed, and the next completion would notify nobody.
        if (isPollable()) {
            return true;
        }
        driver.arm(false);
        return isPollable();
    }

    private RdmaException overrunError() {
        return new RdmaException(
                Reason.OVERRUN,
                this + " overran and lost completions; make it as deep as the queues that report to it, together");
    }

    @Override
    void onCloseAsked() {
        if (owner != null) {
            owner.close();
        }
    }

    @Override
    @SuppressWarnings("NonAtomicVolatileUpdate") // Under the lifecycle lock.
    void destroy() {
        worker.completionQueues--;
        takeTask();
        device.guard().unwatch(polled);
        if (!polling) {
            emptyAndCloseDriver();
        }
        waiters.wakeAll();
    }

    private synchronized void emptyAndCloseDriver() {
        if (emptied) {
            return;
        }
        emptied = true;
        // Receives of a shared queue outlive the queue pair that took them, and still hold their regions.
        if (servesSharedReceives && !device.isClosed()) {
            driver.refill(depth);
            for (WorkRequest next; (next = driver.next()) != null; ) {
                ((Request) next).deliverTo((_, _, _, _, _, _) -> {});
            }
        }
        driver.close();
    }

    @Override
    public String toString() {
        return "completion queue of " + depth;
    }
}
