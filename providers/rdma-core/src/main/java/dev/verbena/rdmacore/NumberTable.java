package dev.verbena.rdmacore;

import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A hash table from a number, such as a QPN, to an object. One thread at a time changes it. Any thread may look up, which neither
 * locks nor allocates: entries are immutable, and a change replaces a whole chain.
 */
final class NumberTable<T> {
    private volatile AtomicReferenceArray<@Nullable Entry<T>> buckets = new AtomicReferenceArray<>(16);
    private int size;

    /** The number must not be in the table. */
    void add(int number, T value) {
        AtomicReferenceArray<@Nullable Entry<T>> table = buckets;
        if (++size > table.length()) {
            AtomicReferenceArray<@Nullable Entry<T>> larger = new AtomicReferenceArray<>(2 * table.length());
            forEachEntry(entry -> link(larger, entry.number, entry.value));
            table = larger;
        }
        link(table, number, value);
        buckets = table;
    }

    void remove(int number, T value) {
        AtomicReferenceArray<@Nullable Entry<T>> table = buckets;
        int bucket = bucketOf(number, table.length());
        Entry<T> kept = null;
        for (Entry<T> entry = table.get(bucket); entry != null; entry = entry.next) {
            if (entry.number == number && value.equals(entry.value)) {
                size--;
            } else {
                kept = new Entry<>(entry.number, entry.value, kept);
            }
        }
        table.set(bucket, kept);
    }

    @Nullable
    T find(int number) {
        AtomicReferenceArray<@Nullable Entry<T>> table = buckets;
        Entry<T> entry = table.get(bucketOf(number, table.length()));
        while (entry != null && entry.number != number) {
            entry = entry.next;
        }
        return entry == null ? null : entry.value;
    }

    void forEach(Consumer<T> action) {
        forEachEntry(entry -> action.accept(entry.value));
    }

    private void forEachEntry(Consumer<Entry<T>> action) {
        AtomicReferenceArray<@Nullable Entry<T>> table = buckets;
        for (int bucket = 0; bucket < table.length(); bucket++) {
            for (Entry<T> entry = table.get(bucket); entry != null; entry = entry.next) {
                action.accept(entry);
            }
        }
    }

    private void link(AtomicReferenceArray<@Nullable Entry<T>> table, int number, T value) {
        int bucket = bucketOf(number, table.length());
        table.set(bucket, new Entry<>(number, value, table.get(bucket)));
    }

    /** Fibonacci hashing, because an adapter may give out numbers in strides. */
    private static int bucketOf(int number, int length) {
        return (number * 0x9E3779B9) >>> Integer.numberOfLeadingZeros(length - 1);
    }

    private record Entry<T>(int number, T value, @Nullable Entry<T> next) {}
}
