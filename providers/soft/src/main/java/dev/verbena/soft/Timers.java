package dev.verbena.soft;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A binary heap whose entries know their place, so that cancelling one of thousands needs no search. */
final class Timers {
    private static final int BUDGET = 64;
    private static final long IDLE_NANOS = Duration.ofDays(365).toNanos();

    private final List<Timer> heap = new ArrayList<>();

    void add(Timer timer) {
        heap.add(timer);
        settle(timer, heap.size() - 1);
    }

    void remove(Timer timer) {
        int index = timer.index;
        timer.index = -1;
        Timer last = heap.removeLast();
        if (index < heap.size()) {
            settle(last, index);
        }
    }

    int fireDue(long now) {
        int fired = 0;
        for (; fired < BUDGET && nanosToNext(now) == 0; fired++) {
            Timer timer = heap.getFirst();
            remove(timer);
            timer.action.run();
        }
        return fired;
    }

    long nanosToNext(long now) {
        return heap.isEmpty() ? IDLE_NANOS : Math.max(0, heap.getFirst().dueNanos - now);
    }

    /** Moves a timer up or down from a free place to where it belongs. */
    private void settle(Timer timer, int free) {
        while (free > 0 && isEarlier(timer, heap.get((free - 1) / 2))) {
            free = moveInto(free, (free - 1) / 2);
        }
        for (int child; (child = 2 * free + 1) < heap.size(); ) {
            if (child + 1 < heap.size() && isEarlier(heap.get(child + 1), heap.get(child))) {
                child++;
            }
            if (!isEarlier(heap.get(child), timer)) {
                break;
            }
            free = moveInto(free, child);
        }
        heap.set(free, timer);
        timer.index = free;
    }

    private int moveInto(int free, int from) {
        Timer moved = heap.get(from);
        heap.set(free, moved);
        moved.index = free;
        return from;
    }

    private static boolean isEarlier(Timer a, Timer b) {
        return a.dueNanos - b.dueNanos < 0;
    }
}
