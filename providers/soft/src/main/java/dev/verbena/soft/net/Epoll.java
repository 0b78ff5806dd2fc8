package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * An epoll instance, its handlers by descriptor, and the eventfd that interrupts a wait.
 *
 * <p>A socket that alone has had input for a while is read in every poll iteration without asking epoll, which takes a system call
 * and a wake-up out of each message's way. It goes back to epoll when it falls quiet, or anyone is about to sleep.
 */
final class Epoll {
    static final int IN = 0x1;
    static final int OUT = 0x4;
    static final int ERROR_OR_HANG_UP = 0x8 | 0x10;

    static final int CLOEXEC = 0x80000;
    static final int NONBLOCK = 0x800;

    private static final int ADD = 1;
    private static final int DELETE = 2;
    private static final int MODIFY = 3;
    private static final int BUDGET = 64;
    private static final int STREAK_TO_PROBE = 16;
    private static final int MAX_EMPTY_PROBES = 1024;
    private static final int PROBES_PER_WAIT = 8;

    // struct epoll_event is packed on x86-64 alone.
    private static final boolean PACKED = "amd64".equals(System.getProperty("os.arch"));
    private static final long EVENT_BYTES = PACKED ? 12 : 16;
    private static final long DATA = PACKED ? 4 : 8;

    private static final int IDLES_PER_YIELD = 128;

    /** The instance, of all in this process, whose poller was last idle. */
    private static volatile int lastIdler = -1;

    /** There, polling only delays the peer. */
    private static final boolean ONE_CORE = Runtime.getRuntime().availableProcessors() == 1;

    /** See {@link #ppoll}. A poller may still be using this when the device closes, so the collector frees it. */
    private final MemorySegment idleArguments = Arena.ofAuto().allocate(32, 8);

    private final Libc libc;
    private final MemorySegment change;
    private final MemorySegment events;
    private final MemorySegment waitArguments;
    private final int descriptor;

    /** Not watched by the epoll instance: a poller would take it for work, and spin until the background thread got a core to clear it. */
    private final EventFd wakeUps;

    private @Nullable IntConsumer[] handlers = new IntConsumer[64];
    private long idlesAlone;
    private int lastReadable = -1;
    private int streak;
    private int emptyProbes;
    private int probesAlone;

    // Written under this object's monitor, since the background thread waits without the worker's lock.
    private volatile @Nullable Probe probed;
    private int probedDescriptor = -1;
    private boolean waiting;
    private boolean interrupted;
    private boolean closed;

    Epoll(Arena arena, Libc libc) throws IOException {
        this.libc = libc;
        change = arena.allocate(EVENT_BYTES, 8);
        events = arena.allocate(EVENT_BYTES * BUDGET, 8);
        waitArguments = arena.allocate(32, 8);
        wakeUps = new EventFd();
        descriptor = libc.call(Libc.EPOLL_CREATE1, CLOEXEC, 0, 0);
        if (descriptor < 0) {
            wakeUps.close();
            libc.check(descriptor);
        }
    }

    /** Starts to watch a descriptor. The handler is given the bits that are ready. */
    synchronized void add(int watched, int interest, IntConsumer handler) throws IOException {
        libc.check(control(ADD, watched, interest));
        if (watched >= handlers.length) {
            handlers = Arrays.copyOf(handlers, 2 * watched);
        }
        handlers[watched] = handler;
    }

    synchronized void modify(int watched, int interest) {
        forget(watched);
        control(MODIFY, watched, interest);
    }

    /** Stops watching a descriptor, and closes it. */
    synchronized void closeDescriptor(int watched) {
        remove(watched);
        libc.call(Libc.CLOSE, watched, 0, 0);
    }

    synchronized void remove(int watched) {
        forget(watched);
        // Closing alone would not do while a child process that is being started still shares the descriptor.
        control(DELETE, watched, 0);
        if (watched < handlers.length) {
            handlers[watched] = null;
        }
    }

    /** Notes that a socket, which is watched for input alone, has some. */
    void onReadable(int watched, Probe probe) {
        streak = watched == lastReadable ? streak + 1 : 0;
        lastReadable = watched;
        if (streak >= STREAK_TO_PROBE && !ONE_CORE) {
            streak = 0;
            startProbing(watched, probe);
        }
    }

    private synchronized void startProbing(int watched, Probe probe) {
        if (!waiting) {
            stopProbing();
            // Errors are reported whatever the interest.
            control(MODIFY, watched, 0);
            probedDescriptor = watched;
            probed = probe;
            emptyProbes = 0;
        }
    }

    private synchronized void stopProbing() {
        if (probedDescriptor >= 0) {
            control(MODIFY, probedDescriptor, IN);
            forget(probedDescriptor);
        }
    }

    private void forget(int watched) {
        if (watched == probedDescriptor) {
            probedDescriptor = -1;
            probed = null;
        }
    }

    private int control(int operation, int watched, int interest) {
        change.set(JAVA_INT, 0, interest);
        change.set(JAVA_INT, DATA, watched);
        return operation == ADD
                ? libc.call(Libc.EPOLL_CTL, descriptor, operation, watched, change.address(), 0)
                : Libc.callWithoutErrno(Libc.EPOLL_CTL, descriptor, operation, watched, change.address());
    }

    /** A descriptor that is closed and reused within one batch gets a stale event, which handlers tolerate. */
    int dispatch() {
        Probe probe = probed;
        if (probe != null && probe.isFreeWhenEmpty() && ++probesAlone < PROBES_PER_WAIT) {
            return probe();
        }
        probesAlone = 0;
        // With these arguments, only a signal can make it fail.
        int count = Math.max(0, Libc.callWithoutErrno(Libc.EPOLL_WAIT, descriptor, events.address(), BUDGET, 0));
        for (int i = 0; i < count; i++) {
            IntConsumer handler = handlers[events.get(JAVA_INT, i * EVENT_BYTES + DATA)];
            if (handler != null) {
                handler.accept(events.get(JAVA_INT, i * EVENT_BYTES));
            }
        }
        return count + probe();
    }

    private int probe() {
        Probe probe = probed;
        if (probe == null) {
            return 0;
        }
        if (probe.probe()) {
            emptyProbes = 0;
            streak = 0;
            return 1;
        }
        if (++emptyProbes == MAX_EMPTY_PROBES) {
            stopProbing();
        }
        return 0;
    }

    /**
     * See {@link Poller#idle}. For one poller at a time. With several connections, the peers have work for every core, so the poller offers
     * its own. A lone one does so only now and then, in case its peer waits for this very core.
     */
    void idle(long nanos, boolean hasSleepers) {
        if (lastIdler != descriptor) {
            lastIdler = descriptor;
            idlesAlone = 0;
        }
        if (ONE_CORE && nanos > 0) {
            ppoll(idleArguments, 1, nanos);
        } else if (ONE_CORE || hasSleepers || ++idlesAlone < IDLES_PER_YIELD || idlesAlone % IDLES_PER_YIELD == 0) {
            Libc.callWithoutErrno(Libc.SCHED_YIELD, 0, 0, 0, 0);
        }
    }

    /** Waits for the epoll instance and, if {@code count} is 2, the eventfd. {@code arguments} holds two {@code pollfd} and a {@code timespec}. */
    private void ppoll(MemorySegment arguments, int count, long nanos) {
        arguments.set(JAVA_INT, 0, descriptor);
        arguments.set(JAVA_SHORT, 4, (short) IN);
        arguments.set(JAVA_INT, 8, wakeUps.number());
        arguments.set(JAVA_SHORT, 12, (short) IN);
        arguments.set(JAVA_LONG, 16, nanos / 1_000_000_000);
        arguments.set(JAVA_LONG, 24, nanos % 1_000_000_000);
        try {
            Libc.callWithoutErrno(Libc.PPOLL, arguments.address(), count, arguments.address() + 16, 0);
        } finally {
            Reference.reachabilityFence(arguments);
        }
    }

    /** For the background thread alone. Watching is level-triggered, so {@link #dispatch} finds the event again. */
    void await(int millis) {
        boolean wasInterrupted = setWaiting(true);
        ppoll(waitArguments, 2, wasInterrupted ? 0 : millis * 1_000_000L);
        setWaiting(false);
        clearInterrupt();
    }

    /** Returns whether an interrupt is pending. */
    private synchronized boolean setWaiting(boolean now) {
        waiting = now;
        stopProbing();
        return interrupted;
    }

    private synchronized void clearInterrupt() {
        if (interrupted) {
            interrupted = false;
            wakeUps.setReadable(false);
        }
    }

    synchronized void interruptWait() {
        if (waiting && !closed && !interrupted) {
            wakeUps.setReadable(true);
        }
        interrupted = true;
    }

    /** Closes every descriptor that is still watched. */
    synchronized void close() {
        closed = true;
        for (int watched = 0; watched < handlers.length; watched++) {
            if (handlers[watched] != null) {
                closeDescriptor(watched);
            }
        }
        wakeUps.close();
        libc.call(Libc.CLOSE, descriptor, 0, 0);
    }

    /** A socket that can be read on the chance. */
    interface Probe {
        /** Returns whether there was anything. */
        boolean probe();

        /** Returns whether looking disturbs no sender, so that it may take the place of most calls to epoll. */
        default boolean isFreeWhenEmpty() {
            return false;
        }
    }
}
