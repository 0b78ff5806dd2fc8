package dev.verbena.run.guard;

import java.util.List;

/** Where the device has been asked to write, so that the program is not blamed for those changes. The {@link MemoryWatch} guards it. */
final class DeviceWrites {
    /** Beyond so many ranges, those that are not posted are forgotten. */
    private static final int REMEMBERED = 1 << 16;

    private final RangeIndex<Target> targets = new RangeIndex<>();
    private int limit = REMEMBERED;
    private long forgottenAt;

    void begin(Range range, long now) {
        if (targets.size() >= limit) {
            targets.removeIf(target -> target.posted == 0);
            limit = targets.size() + REMEMBERED;
            forgottenAt = now;
        }
        targets.getOrAdd(range, Target::new).posted++;
    }

    void end(Range range, long now) {
        Target target = targets.getOrAdd(range, Target::new);
        target.posted--;
        target.endedAt = now;
    }

    /** {@code own} is how many of the posted ranges are not to count. */
    boolean mayHaveChanged(Range range, long since, int own) {
        List<Target> near = targets.overlapping(range).toList();
        return forgottenAt > since
                || near.stream().anyMatch(target -> target.endedAt > since)
                || near.stream().mapToLong(target -> target.posted).sum() > own;
    }

    private static final class Target {
        int posted;
        long endedAt;
    }
}
