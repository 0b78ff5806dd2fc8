package dev.verbena.sdp.mapper;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Thread-safe maps of a limited size, which forget the entry that was used longest ago. */
final class RecentlyUsed {
    private RecentlyUsed() {}

    static <K, V> Map<K, V> newMap(int limit) {
        return Collections.synchronizedMap(new LinkedHashMap<>(16, 0.75f, true) {
            @Override
            protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
                return size() > limit;
            }
        });
    }
}
