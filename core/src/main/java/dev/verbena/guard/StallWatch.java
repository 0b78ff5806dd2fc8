package dev.verbena.guard;

import dev.verbena.GuardReport;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Samples the threads that poll, and finds those that sleep in a callback, stay in one, or serve one queue while another
 * starves.
 *
 * <p>Time is counted in ticks, never read from a clock. A GC pause or a suspended process stops the ticks together with
 * the threads that they watch, and so is not a stall.
 */
public final class StallWatch {
    public static final Duration TICK = Duration.ofMillis(10);

    /** A thread that is parked at one tick only may have met a busy lock. */
    private static final int TICKS_ASLEEP = 2;

    private final Consumer<Finding> findings;
    private final Duration threshold;
    private final long thresholdTicks;
    private final Set<PolledQueue> queues = Collections.newSetFromMap(new WeakHashMap<>());

    /** Of the queues that were added. One thread may poll several devices, and each reports only what concerns its own. */
    private final Set<Object> names = Collections.newSetFromMap(new WeakHashMap<>());
    /** Weak, because even a thread that has ended refers to its task, and so to the queues that it polled. */
    private Map<Callbacks, Sample> samples = new WeakHashMap<>();

    public StallWatch(Duration threshold, Consumer<Finding> findings) {
        this.findings = findings;
        this.threshold = threshold;
        this.thresholdTicks = Math.max(1, threshold.dividedBy(TICK));
    }

    /** Watches a queue for as long as something else refers to it. */
    public synchronized void add(PolledQueue queue) {
        queues.add(queue);
        names.add(queue.name);
    }

    private synchronized boolean isOwn(Object source) {
        return names.contains(source);
    }

    public synchronized void remove(PolledQueue queue) {
        queues.remove(queue);
    }

    /** Takes one sample. One thread calls this, once for each {@link #TICK}. */
    public void tick() {
        List<PolledQueue> all;
        synchronized (this) {
            all = List.copyOf(queues);
        }
        Map<Callbacks, Sample> previous = samples;
        samples = new WeakHashMap<>();

        for (PolledQueue queue : all) {
            Callbacks poller = queue.poller;
            if (poller != null) {
                sampleQueue(queue, poller, samples.computeIfAbsent(poller, _ -> {
                    Sample kept = previous.getOrDefault(poller, new Sample());
                    sampleThread(poller, kept, all);
                    return kept;
                }));
            }
        }
    }

    private void sampleThread(Callbacks poller, Sample sample, List<PolledQueue> all) {
        long crossings = poller.crossings.get();
        boolean inside = crossings % 2 == 1;
        sample.busy = crossings != sample.crossings;
        sample.crossings = crossings;
        sample.ticksIdle = sample.busy || inside ? 0 : sample.ticksIdle + 1;
        if (sample.busy || !inside) {
            sample.ticksInside = 0;
            sample.ticksAsleep = 0;
        }
        if (!inside || poller.excused) {
            return;
        }
        Thread.State state = poller.thread.getState();
        boolean asleep = state == Thread.State.WAITING || state == Thread.State.TIMED_WAITING;
        sample.ticksAsleep = asleep ? sample.ticksAsleep + 1 : 0;
        if (sample.ticksAsleep == TICKS_ASLEEP && !reportSleep(poller, crossings)) {
            sample.ticksAsleep = 0;
        }
        if (sample.ticksInside++ == thresholdTicks) {
            reportLongCallback(poller, crossings, all);
        }
    }

    private void sampleQueue(PolledQueue queue, Callbacks poller, Sample sample) {
        long polls = queue.polls.get();
        // A poller that has gone idle is not held by anything. A few quiet ticks may just be the scheduler.
        if (polls != queue.pollsSeen || sample.ticksIdle > thresholdTicks / 4 || !queue.hasWork.getAsBoolean()) {
            queue.pollsSeen = polls;
            queue.ticksStarved = 0;
        } else if (sample.busy && queue.ticksStarved++ == thresholdTicks) {
            Site site = Site.of(poller.thread);
            findings.accept(new Finding(
                    GuardReport.Check.STALL,
                    "starved",
                    "the " + queue.name + " has had work waiting for over " + threshold.toMillis() + " ms, while "
                            + site.thread() + " kept serving other queues",
                    List.of(Map.entry("held", site)),
                    "poll the queues in turn, each once and with a limit; a yield in the loop does not help"));
        }
    }

    private boolean reportSleep(Callbacks poller, long crossings) {
        Object source = poller.source;
        if (!isOwn(source)) {
            return false;
        }
        Site site = Site.of(poller.thread);
        // It may have woken since. And a blocking call to Verbena has been reported already, by name.
        if (poller.crossings.get() != crossings || !site.isWaitingInApplication()) {
            return false;
        }
        findings.accept(new Finding(
                GuardReport.Check.BLOCKING,
                "asleep",
                Callbacks.describe(source) + " was found sleeping or parked",
                List.of(Map.entry("blocked", site)),
                "hand work that waits to another thread, and return"));
        return true;
    }

    private void reportLongCallback(Callbacks poller, long crossings, List<PolledQueue> all) {
        Object source = poller.source;
        Site site = Site.of(poller.thread);
        String starved = all.stream()
                .filter(queue -> poller.equals(queue.poller) && queue.hasWork.getAsBoolean())
                .limit(3)
                .map(queue -> "the " + queue.name)
                .collect(Collectors.joining(", "));
        if (poller.crossings.get() == crossings && (isOwn(source) || !starved.isEmpty())) {
            findings.accept(new Finding(
                    GuardReport.Check.STALL,
                    "held",
                    (source instanceof String ? source : "one poll of the " + source) + " has held " + site.thread()
                            + " for over " + threshold.toMillis() + " ms"
                            + (starved.isEmpty() ? "" : ", and work is waiting in " + starved),
                    List.of(Map.entry("held", site)),
                    "move long work off the polling thread, and give poll a small limit"));
        }
    }

    private static final class Sample {
        long crossings;
        boolean busy;
        long ticksIdle;
        long ticksInside;
        long ticksAsleep;
    }
}
