package dev.verbena.run;

import java.security.SecureRandom;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The regions and windows by their keys. As in InfiniBand, the upper 24 bits of a key name one of them, and the lower 8 may change. Keys are random, since
 * they are all that keeps a peer out of memory. Any thread may look up. Its monitor guards the rest, and the grants of all regions and windows.
 */
final class KeyTable {
    private static final int TAG_BITS = 8;
    private static final int TAG_MASK = (1 << TAG_BITS) - 1;

    private final Map<Integer, IbvObject> byIndex = new ConcurrentHashMap<>();
    private final SecureRandom random = new SecureRandom();

    static int withTag(int key, int tag) {
        return (key & ~TAG_MASK) | (tag & TAG_MASK);
    }

    int add(IbvObject owner) {
        int key;
        do {
            key = random.nextInt();
        } while (key >>> TAG_BITS == 0 || byIndex.putIfAbsent(key >>> TAG_BITS, owner) != null);
        return key;
    }

    /** The caller compares the rest of the key. */
    @Nullable
    IbvObject find(int key) {
        return byIndex.get(key >>> TAG_BITS);
    }

    void remove(int key) {
        byIndex.remove(key >>> TAG_BITS);
    }
}
