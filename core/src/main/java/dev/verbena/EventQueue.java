package dev.verbena;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.PolledQueue;
import dev.verbena.internal.Checks;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Delivers {@link Event}s in order, to an event loop or to a thread that waits. Thread-safe, and needs no closing.
 *
 * <p>It cannot overflow: each open object has only a few events to give, and those of a closed object or an expired
 * request are dropped.
 */
public final class EventQueue {
    private static final int FIRST_SWEEP = 16;
    private static final int EVENTS_PER_TASK = 64;

    private final Device device;
    private Runnable wakeUp;
    private final WaitQueue waiters = new WaitQueue();
    private final EventList events = new EventList();
    private final AtomicBoolean wokenUp = new AtomicBoolean();
    private final BooleanSupplier ready;
    private int sweepAt = FIRST_SWEEP;

    /** Written under this monitor. */
    private volatile @Nullable EventDescriptor descriptor;

    /** Null until the first poll, since events that nobody asks for are not starved, and while the guard is off. */
    private volatile @Nullable PolledQueue polled;

    EventQueue(Device device, Runnable wakeUp) {
        this.device = device;
        this.wakeUp = wakeUp;

        this.ready = () -> hasEvents() || wokenUp.get() || device.isClosed();
    }

    /** Creates a queue that a worker empties into a handler. */
    static EventQueue handledOn(Worker worker, Consumer<? super Event> handler) {
        EventQueue queue = new EventQueue(worker.device(), () -> {});
        queue.wakeUp = worker.newTask(() -> queue.dispatch(handler))::schedule;
        return queue;
    }

    private void dispatch(Consumer<? super Event> handler) {
        try {
            Event event;
            for (int count = 0; count < EVENTS_PER_TASK && (event = take()) != null; count++) {
                handler.accept(event);
            }
        } finally {
            if (hasEvents()) {
                wakeUp.run();
            }
        }
    }

    /**
     * Hands up to {@code limit} events to a handler, on this thread, without blocking.
     *
     * @return how many it handed over
     */
    public int poll(Consumer<? super Event> handler, int limit) {
        Checks.atLeast("limit", limit, 1);
        notePoll();
        int count = 0;
        Event event = take();
        if (event != null) {
            Callbacks callbacks = Callbacks.ofThisThread();
            callbacks.enter(this);
            try {
                do {
                    handler.accept(event);
                } while (++count < limit && (event = take()) != null);
            } finally {
                callbacks.exit();
            }
        }
        return count;
    }

    private void notePoll() {
        PolledQueue watched = polled;
        if (watched != null) {
            watched.onPoll();
        } else if (device.guard().isOn()) {
            synchronized (this) {
                polled = polled != null ? polled : device.guard().watchPolling(this, this::hasEvents);
            }
        }
    }

    /**
     * Waits until there is an event to poll.
     *
     * @return false if the time ran out, or {@link #wakeUp} was called
     * @throws RdmaException if the thread is interrupted or the device is closed
     */
    public boolean await(Duration timeout) throws RdmaException {
        device.guard().waiting(timeout);
        long deadline = device.waiting.deadlineAfter(timeout);
        if (!ready.getAsBoolean()) {
            waiters.pollAndAwait(device.waiting, ready, ready, deadline);
        }
        wokenUp.set(false);
        if (device.isClosed()) {
            throw new RdmaException(Reason.CLOSED, device + " is closed");
        }
        return hasEvents();
    }

    /** Waits as {@link #await} does, and takes the next event if there is one. */
    public Optional<Event> next(Duration timeout) throws RdmaException {
        return await(timeout) ? Optional.ofNullable(take()) : Optional.empty();
    }

    /** Ends the current wait or, if there is none, the next. */
    public void wakeUp() {
        wokenUp.set(true);
        waiters.wakeAll();
    }

    /**
     * Opens a file descriptor that is readable while this queue has events. A queue has one at a time.
     *
     * @throws RdmaException if the device has no descriptors, as on NIO sockets and in a simulation
     */
    public EventDescriptor openDescriptor() throws RdmaException {
        return device.create(() -> {
            if (descriptor != null) {
                throw new IllegalStateException("the event queue has a descriptor already; close that first");
            }
            EventDescriptor opened = new EventDescriptor(device, this);
            setDescriptor(opened);
            return opened;
        });
    }

    synchronized void setDescriptor(@Nullable EventDescriptor next) {
        descriptor = next;
        updateDescriptor();
    }

    /** Returns whether a thread that waits for these events drives a worker meanwhile. {@link #await} drives only the first. */
    boolean drives(Worker worker) {
        return descriptor == null && worker.index() == 0;
    }

    private void updateDescriptor() {
        EventDescriptor current = descriptor;
        if (current != null) {
            current.setReadable(events.size() > 0);
        }
    }

    void requireOn(Device expected) {
        if (!device.equals(expected)) {
            throw new IllegalArgumentException("the event queue belongs to another device");
        }
    }

    void add(Event event) {
        synchronized (this) {
            if (events.size() >= sweepAt) {
                events.removeIf(EventQueue::isStale);
                sweepAt = Math.max(FIRST_SWEEP, 2 * events.size());
            }
            events.add(event);
            updateDescriptor();
        }
        waiters.wakeAll();
        wakeUp.run();
    }

    /** Adds an event that can recur, in place of its twin. */
    void replace(Event event) {
        synchronized (this) {
            events.remove(event);
        }
        add(event);
    }

    synchronized void dropEventsOf(QueuePair queuePair) {
        events.removeAllOf(queuePair);
    }

    synchronized @Nullable Event take() {
        Event event = firstLive();
        if (event != null) {
            events.removeFirst();
        }
        updateDescriptor();
        return event;
    }

    /** Returns whether there is an event to take, without driving the device. */
    public synchronized boolean hasEvents() {
        return firstLive() != null;
    }

    private @Nullable Event firstLive() {
        Event event;
        while ((event = events.first()) != null && isStale(event)) {
            events.removeFirst();
        }
        return event;
    }

    @Override
    public String toString() {
        return "event queue";
    }

    private static boolean isStale(Event event) {
        if (event instanceof Event.ConnectRequested requested) {
            return !requested.request().isPending();
        }
        Resource source = EventList.sourceOf(event);
        return source != null && source.isClosed();
    }
}
