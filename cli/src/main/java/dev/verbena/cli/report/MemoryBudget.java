package dev.verbena.cli.report;

import dev.verbena.cli.support.ByteSizes;
import java.nio.file.Path;
import java.util.Optional;

/**
 * How much memory one test of {@code verbena report} may take.
 *
 * @param lockable the limit on locked memory, or {@link #UNLIMITED}
 * @param available what Linux can give without swapping, or {@link #UNLIMITED} if that is not known
 * @param pins whether the limit on locked memory applies to the device
 */
record MemoryBudget(long wanted, long lockable, long available, boolean pins) {
    static final long UNLIMITED = Long.MAX_VALUE;

    /** Each test that takes more asks its fixture first. */
    static final long MINIMUM = 256 << 20;

    private static final long MIB = 1 << 20;

    static MemoryBudget ofThisProcess(long wanted, boolean pins) {
        return new MemoryBudget(
                wanted,
                KernelFiles.find(Path.of("/proc/self/limits"), "^Max locked memory +(\\d{1,18}) ")
                        .map(Long::parseLong)
                        .orElse(UNLIMITED),
                KernelFiles.find(Path.of("/proc/meminfo"), "^MemAvailable: +(\\d+) kB")
                        .map(kib -> 1024 * Long.parseLong(kib))
                        .orElse(UNLIMITED),
                pins);
    }

    long bytes() {
        return Math.min(Math.min(wanted, available / 2), pins ? lockable : UNLIMITED) / MIB * MIB;
    }

    /** Returns why the suite cannot run at all, with the remedy. */
    Optional<String> problem() {
        if (pins && lockable < MINIMUM) {
            return Optional.of("the tests lock up to " + ByteSizes.format(MINIMUM) + ", and this process may lock "
                    + ByteSizes.format(lockable) + "; raise that with 'ulimit -l " + MINIMUM / 1024
                    + "', memlock in /etc/security/limits.conf, or --ulimit memlock=-1 in Docker");
        }
        if (bytes() < MINIMUM) {
            return Optional.of("the tests need " + ByteSizes.format(2 * MINIMUM)
                    + " of available memory, and this host has " + available / MIB + " MiB; free some");
        }
        return Optional.empty();
    }
}
