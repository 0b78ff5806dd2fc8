package dev.verbena.stress;

import dev.verbena.spi.Scheduler;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/**
 * The scheduler for one sample of a jcstress test with two actors. Thread-safe.
 *
 * <p>A lost wake-up must be an outcome, and not a hang. So the clock is virtual, and moves to the next deadline only when both actors are
 * parked or done. What happened at time 0 needed no timeout. Unlike {@code LockSupport.park}, a park never returns early, which would
 * hide a lost wake-up.
 *
 * <p>jcstress runs no test with more actors than cores, and two cores must do. So an actor also plays the threads that the code starts,
 * once its own part is done, and can play a third thread while it is parked.
 */
public final class Race implements Scheduler {
    private static final int ACTORS = 2;
    private static final int SPINS_PER_YIELD = 1 << 10;
    private static final int LONGEST_DELAY_BITS = 8;

    private final AtomicInteger arrived = new AtomicInteger();
    private volatile long now;
    private volatile boolean hasParked;
    private volatile boolean timesOutAtOnce;
    private volatile Throwable failure;

    // Guarded by this monitor.
    private final Queue<Runnable> started = new ArrayDeque<>();
    private final Queue<Runnable> whileParked = new ArrayDeque<>();
    private final List<Sleeper> sleepers = new ArrayList<>();
    private final Set<Thread> permits = new HashSet<>();
    private int running = ACTORS;

    /** Runs one actor's part. The two start together, and each after a random delay, so that every overlap of the two comes up. */
    public void act(Part part) {
        arrived.getAndIncrement();
        spinUntil(() -> arrived.get() == ACTORS);
        delay();
        try {
            part.run();
            for (Runnable thread; (thread = takeStartedThread()) != null; ) {
                thread.run();
            }
        } catch (Exception | AssertionError e) {
            failure = e;
        } finally {
            onStopped();
        }
    }

    /** Spins for a random time, from none to a few microseconds. */
    public static void delay() {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        for (int left = random.nextInt(1 << random.nextInt(LONGEST_DELAY_BITS + 1)); left > 0; left--) {
            Thread.onSpinWait();
        }
    }

    /** Returns the body of a thread that the code has started and nobody runs yet, or null. */
    public synchronized Runnable takeStartedThread() {
        return started.poll();
    }

    /** Has the next actor that parks play a third thread first, which must not park itself. */
    public synchronized void whileParked(Runnable thread) {
        whileParked.add(thread);
    }

    /** Has each park run into its deadline at once, so that a timeout can race with the other actor. */
    public void timeOutAtOnce() {
        timesOutAtOnce = true;
    }

    /** Returns one of the {@link Outcomes}. A good one tells whether a thread parked, which shows that both orders were tried. */
    public String outcome(boolean holds, String otherwise) {
        if (failure != null) {
            return "threw " + failure;
        }
        return !holds ? otherwise : hasParked ? "ok, parked" : "ok";
    }

    @Override
    public void park(long deadlineNanos) {
        hasParked = true;
        Runnable third = takeThirdThread();
        if (third != null) {
            third.run();
        }
        Sleeper self = new Sleeper(deadlineNanos);
        synchronized (this) {
            if (permits.remove(self.thread)) {
                return;
            }
            if (timesOutAtOnce) {
                now = Math.max(now, deadlineNanos);
                return;
            }
            sleepers.add(self);
            onStopped();
        }
        spinUntil(() -> self.isAwake);
    }

    private synchronized Runnable takeThirdThread() {
        return whileParked.poll();
    }

    private synchronized void onStopped() {
        if (--running == 0 && !sleepers.isEmpty()) {
            Sleeper earliest = sleepers.stream()
                    .min(Comparator.comparingLong(sleeper -> sleeper.deadlineNanos))
                    .orElseThrow();
            now = Math.max(now, earliest.deadlineNanos);
            wake(earliest);
        }
    }

    @Override
    public synchronized void unpark(Thread thread) {
        sleepers.stream()
                .filter(sleeper -> sleeper.thread.equals(thread))
                .findAny()
                .ifPresentOrElse(this::wake, () -> permits.add(thread));
    }

    private void wake(Sleeper sleeper) {
        sleepers.remove(sleeper);
        running++;
        sleeper.isAwake = true;
    }

    @SuppressWarnings("ThreadPriorityCheck") // On a busy machine the other actor may be waiting for this core.
    private static void spinUntil(BooleanSupplier condition) {
        for (int spins = 1; !condition.getAsBoolean(); spins++) {
            if (spins % SPINS_PER_YIELD == 0) {
                Thread.yield();
            }
        }
    }

    @Override
    public long nanoTime() {
        return now;
    }

    /** With a clock that stands still, a poller that spun would never stop. */
    @Override
    public long spinNanos() {
        return 0;
    }

    @Override
    public void yieldCore() {}

    @Override
    public Thread start(String name, Runnable task) {
        return startPlatform(name, task);
    }

    @Override
    public synchronized Thread startPlatform(String name, Runnable task) {
        started.add(task);
        return Thread.currentThread();
    }

    @Override
    public boolean isTimedParkCostly() {
        return false;
    }

    /** What one actor does. */
    public interface Part {
        void run() throws Exception;
    }

    private static final class Sleeper {
        final Thread thread = Thread.currentThread();
        final long deadlineNanos;
        volatile boolean isAwake;

        Sleeper(long deadlineNanos) {
            this.deadlineNanos = deadlineNanos;
        }
    }
}
