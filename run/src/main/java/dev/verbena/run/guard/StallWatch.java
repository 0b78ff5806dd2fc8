package dev.verbena.run.guard;

import dev.verbena.Verbena;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Finds a loop that drains one busy completion queue for so long that another starves. Thread-safe. */
public final class StallWatch {
    private static final long THRESHOLD_NANOS = 2_000_000_000;

    private final Reporter reporter;
    private final Set<Polled> queues = ConcurrentHashMap.newKeySet();

    public StallWatch(Reporter reporter) {
        this.reporter = reporter;
    }

    public Polled watch(BooleanSupplier hasCompletions) {
        Polled queue = new Polled(hasCompletions);
        queues.add(queue);
        return queue;
    }

    /** A completion queue. One thread at a time tells it of polls. */
    public final class Polled {
        private final BooleanSupplier hasCompletions;
        private final @Nullable CallSite createdAt = CallSite.current();
        private volatile Thread poller = Thread.currentThread();
        private volatile long polledAt = Verbena.nanoTime();

        /** Since when no poll has found it empty. */
        private long busySince;

        private boolean isBusy;

        /** The queues that had completions left over half a threshold ago. */
        private @Nullable List<Polled> waiting;

        private Polled(BooleanSupplier hasCompletions) {
            this.hasCompletions = hasCompletions;
        }

        public void onPoll(int count) {
            long now = Verbena.nanoTime();
            // A thread that has slept in between was not kept by this queue.
            if (!isBusy || now - polledAt > THRESHOLD_NANOS / 8) {
                busySince = now;
                waiting = null;
            }
            isBusy = count > 0;
            polledAt = now;
            poller = Thread.currentThread();
            if (waiting == null && now - busySince > THRESHOLD_NANOS / 2) {
                waiting = queues.stream().filter(this::starves).toList();
            } else if (waiting != null && now - busySince > THRESHOLD_NANOS && CallSite.current() != null) {
                waiting.stream().filter(this::starves).forEach(this::report);
                isBusy = false;
            }
        }

        private boolean starves(Polled other) {
            return !other.equals(this)
                    && other.poller.equals(poller)
                    && other.polledAt - busySince < 0
                    && other.hasCompletions.getAsBoolean();
        }

        private void report(Polled starved) {
            reporter.report(new Mistake(
                            Check.STALL,
                            "a thread has drained one busy completion queue for 2 s, while the completions of another wait",
                            "take a bounded number of completions from each queue in turn; yielding does not help")
                    .with("the waiting queue was created", starved.createdAt)
                    .here("the busy one is polled"));
        }

        public void close() {
            queues.remove(this);
        }
    }
}
