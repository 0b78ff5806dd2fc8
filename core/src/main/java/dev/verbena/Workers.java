package dev.verbena;

import dev.verbena.internal.Checks;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The workers of a device. Each but the first is made when it is first asked for, though RoCE starts all its drivers at once. Thread-safe. */
final class Workers {
    /** How long a closing device waits for the tasks that are queued. */
    private static final Duration END_TIMEOUT = Duration.ofSeconds(10);

    final Worker first;

    private final Device device;
    private final AtomicReferenceArray<@Nullable Worker> started;

    /** Guarded by the device's lifecycle lock. */
    private boolean stopped;

    Workers(Device device) throws RdmaException {
        this.device = device;
        started = new AtomicReferenceArray<>(device.driver.workerCount());
        first = new Worker(device, 0);
        started.set(0, first);
    }

    int count() {
        return started.length();
    }

    Worker get(int index) throws RdmaException {
        Worker worker = started.get(Checks.between("the worker's index", index, 0, count() - 1));
        return worker != null ? worker : start(index);
    }

    private Worker start(int index) throws RdmaException {
        try (var _ = device.lifecycle.hold()) {
            Worker worker = started.get(index);
            if (worker == null) {
                if (stopped) {
                    throw new IllegalStateException(device + " is closed");
                }
                worker = new Worker(device, index);
                started.set(index, worker);
            }
            return worker;
        }
    }

    /** Returns the worker with the fewest completion queues, and starts another only when every running one has some. */
    Worker leastLoaded() {
        Worker best = first;
        int unstarted = 0;
        for (int index = count() - 1; index > 0; index--) {
            Worker worker = started.get(index);
            if (worker == null) {
                unstarted = index;
            } else if (worker.completionQueues < best.completionQueues) {
                best = worker;
            }
        }
        try {
            return best.completionQueues > 0 && unstarted > 0 ? start(unstarted) : best;
        } catch (RdmaException outOfDescriptors) {
            // The running workers can serve any number of connections.
            return best;
        }
    }

    /** Lets the queued tasks finish, and refuses more. */
    void stop() {
        try (var _ = device.lifecycle.hold()) {
            stopped = true;
        }
        long deadline = first.waiting.deadlineAfter(END_TIMEOUT);
        all().forEach(worker -> worker.loop.stop());
        all().forEach(worker -> worker.loop.awaitEnd(deadline));
    }

    void wakeEveryone() {
        all().forEach(worker -> worker.waiting.wakeEveryone());
    }

    private List<Worker> all() {
        return IntStream.range(0, count())
                .mapToObj(started::get)
                .filter(Objects::nonNull)
                .toList();
    }
}
