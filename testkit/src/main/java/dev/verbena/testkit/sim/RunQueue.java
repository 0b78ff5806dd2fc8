package dev.verbena.testkit.sim;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The simulated threads between their turns. A thread that sleeps costs a step nothing, unless it has a condition to be asked. For
 * the driving thread, except {@link #onUnpark}.
 */
final class RunQueue {
    private static final Comparator<SimulatedThread> BY_NUMBER = Comparator.comparingLong(thread -> thread.number);
    private static final Comparator<SimulatedThread> BY_DEADLINE =
            (a, b) -> Long.signum(a.deadlineNanos - b.deadlineNanos);

    private final RandomGenerator random;
    private final List<SimulatedThread> ready = new ArrayList<>();
    private final TreeSet<SimulatedThread> sleeping = new TreeSet<>(BY_DEADLINE.thenComparing(BY_NUMBER));
    private final Map<SimulatedThread, BooleanSupplier> conditions = new LinkedHashMap<>();
    private final Queue<SimulatedThread> unparked = new ConcurrentLinkedQueue<>();

    RunQueue(RandomGenerator random) {
        this.random = random;
    }

    void addNew(SimulatedThread thread) {
        ready.add(thread);
    }

    void addPaused(SimulatedThread thread, long now) {
        if (thread.isUnparked() || thread.deadlineNanos - now <= 0) {
            ready.add(thread);
            return;
        }
        sleeping.add(thread);
        BooleanSupplier condition = thread.condition;
        if (condition != null) {
            conditions.put(thread, condition);
        }
    }

    /** Any thread. */
    void onUnpark(SimulatedThread thread) {
        unparked.add(thread);
    }

    /** Removes and returns one of the threads that can run, drawn at random, or null if none can. */
    @Nullable
    SimulatedThread take(long now) {
        wake(now);
        // A condition may stop holding before its thread is drawn, so these do not join the ready ones.
        List<SimulatedThread> satisfied = new ArrayList<>(0);
        conditions.forEach((thread, condition) -> {
            if (condition.getAsBoolean()) {
                satisfied.add(thread);
            }
        });
        if (ready.isEmpty() && satisfied.isEmpty()) {
            return null;
        }
        int drawn = random.nextInt(ready.size() + satisfied.size());
        if (drawn >= ready.size()) {
            SimulatedThread thread = satisfied.get(drawn - ready.size());
            sleeping.remove(thread);
            conditions.remove(thread);
            return thread;
        }
        SimulatedThread last = ready.removeLast();
        return drawn == ready.size() ? last : ready.set(drawn, last);
    }

    long nanosToNextDeadline(long now) {
        return sleeping.isEmpty() ? Long.MAX_VALUE : sleeping.first().deadlineNanos - now;
    }

    private void wake(long now) {
        List<SimulatedThread> woken = new ArrayList<>(0);
        for (SimulatedThread thread; (thread = unparked.poll()) != null; ) {
            if (thread.isUnparked() && sleeping.remove(thread)) {
                woken.add(thread);
            }
        }
        // Whoever unparked them may have gone through a hash table, whose order differs from run to run.
        woken.sort(BY_NUMBER);
        ready.addAll(woken);
        while (nanosToNextDeadline(now) <= 0) {
            ready.add(sleeping.removeFirst());
            conditions.remove(ready.getLast());
        }
    }
}
