package dev.verbena.run.guard;

import dev.verbena.Device;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The parts of a process's guard. */
public record ProcessGuard(Reporter reporter, MemoryWatch memory, StallWatch stalls) {
    /** Returns null unless the user has asked for it. */
    public static @Nullable ProcessGuard ifOn(Device device) {
        if (!Boolean.getBoolean("verbena.run.guard")) {
            return null;
        }
        Reporter reporter = new Reporter();
        return new ProcessGuard(
                reporter, new MemoryWatch(reporter, () -> peerWrites(device)), new StallWatch(reporter));
    }

    private static long peerWrites(Device device) {
        Map<String, Long> counters = device.counters();
        return counters.getOrDefault("served.write_bytes", 0L) + counters.getOrDefault("served.atomics", 0L);
    }
}
