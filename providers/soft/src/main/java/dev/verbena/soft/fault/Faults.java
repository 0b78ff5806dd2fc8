package dev.verbena.soft.fault;

import dev.verbena.DeviceOptions;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Which faults to cause, as docs/testing.md describes them. Times are nanoseconds, and chances are from 0 to 1 for each
 * packet.
 *
 * @param partitions in order, with time between any two
 * @param outages the times among those in which the port is down
 * @param failingCall which call on the network fails, from 1, or 0 for none
 */
public record Faults(
        long leastDelay,
        long mostDelay,
        double loss,
        double duplicate,
        double reorder,
        double corrupt,
        double reset,
        List<Partition> partitions,
        List<Partition> outages,
        long failingCall,
        List<VerbFault> verbs,
        OptionalLong seed) {

    /** Stands for "not due", and is far from overflowing. */
    static final long NEVER = 365L * 24 * 3600 * 1_000_000_000;

    /**
     * Reads a specification such as {@code loss=1%,seed=7}.
     *
     * @throws IllegalArgumentException naming the part that is wrong, and its right form
     */
    public static Faults parse(String specification) {
        return parse(specification, VerbFaultParser.DEVICE_CALLS);
    }

    /** The same for a library above the device, which fails {@code calls} itself. */
    public static Faults parse(String specification, List<String> calls) {
        return FaultParser.parse(specification, calls);
    }

    /** Returns the parts of a specification that such a library leaves to the device. */
    public static String withoutCalls(String specification) {
        return Arrays.stream(specification.split(",", -1))
                .filter(part -> !VerbFaultParser.isCall(part.strip().toLowerCase(Locale.ROOT)))
                .collect(Collectors.joining(","));
    }

    /** Reads the setting {@code faults}. */
    public static Faults of(DeviceOptions options) {
        return parse(options.settings().getOrDefault("faults", ""));
    }

    public boolean isEmpty() {
        return !touchesPackets() && partitions.isEmpty() && failingCall == 0 && verbs.isEmpty();
    }

    /** Returns these faults with a seed, which is drawn only if they have none. */
    public Faults seededBy(LongSupplier source) {
        OptionalLong chosen = OptionalLong.of(seed.orElseGet(source));
        return new Faults(
                leastDelay,
                mostDelay,
                loss,
                duplicate,
                reorder,
                corrupt,
                reset,
                partitions,
                outages,
                failingCall,
                verbs,
                chosen);
    }

    public boolean touchesPackets() {
        return mostDelay > 0 || loss + duplicate + reorder + corrupt + reset > 0;
    }

    /** Returns the partition that is in force so long after the faults began, or null. */
    @Nullable
    Partition partitionAt(long elapsed) {
        for (Partition partition : partitions) {
            if (partition.start <= elapsed && elapsed < partition.end) {
                return partition;
            }
        }
        return null;
    }

    /** A time in which nothing passes, counted from when the faults began. */
    public record Partition(long start, long end) {}
}
