package dev.verbena.soft;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The queue pairs of a worker by number. Numbers are chosen so that each has a slot to itself, and a look-up is one load. */
final class QueuePairTable {
    /** The low ones are InfiniBand's own, and the highest means multicast. */
    private static final int FIRST = 16;

    private static final int LAST = 0xFFFFFE;

    private @Nullable SoftQueuePair[] slots = new SoftQueuePair[16];
    private int size;
    private final int first;
    private final int last;
    private int next;

    /** Takes its numbers from {@code from} to below {@code to}. */
    QueuePairTable(int from, int to) {
        first = Math.max(FIRST, from);
        last = Math.min(LAST, to - 1);
        next = first;
    }

    /** Unless they are random, numbers go round, so that one is reused as late as possible. */
    int freeNumber(@Nullable RandomGenerator random) {
        if (2 * size >= slots.length) {
            // Numbers that differ in their low bits still do with one bit more.
            List<SoftQueuePair> all = stream().toList();
            slots = new SoftQueuePair[2 * slots.length];
            all.forEach(queuePair -> slots[slotOf(queuePair.number())] = queuePair);
        }
        int number;
        do {
            number = random == null ? next : random.nextInt(first, last);
            next = number == last ? first : number + 1;
        } while (slots[slotOf(number)] != null);
        return number;
    }

    void add(SoftQueuePair queuePair) {
        slots[slotOf(queuePair.number())] = queuePair;
        size++;
    }

    void remove(SoftQueuePair queuePair) {
        slots[slotOf(queuePair.number())] = null;
        size--;
    }

    @Nullable
    SoftQueuePair find(int number) {
        SoftQueuePair found = slots[slotOf(number)];
        return found != null && found.number() == number ? found : null;
    }

    Stream<SoftQueuePair> stream() {
        return Arrays.stream(slots).filter(Objects::nonNull);
    }

    private int slotOf(int number) {
        return number & (slots.length - 1);
    }
}
