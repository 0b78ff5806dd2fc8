package dev.verbena.testkit.suite;

import static dev.verbena.testkit.suite.ProviderTestBase.KIB;
import static dev.verbena.testkit.suite.ProviderTestBase.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.UnixOperatingSystemMXBean;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import javax.management.JMException;
import javax.management.ObjectName;

/** Measures the memory and other resources that this process holds. */
final class Footprint {
    /** Less than 32 bytes for each of 10,000 rounds. */
    private static final long HEAP_SLACK = 256 * KIB;

    /** The compilers share the C heap, and keep some of it. */
    private static final long NATIVE_SLACK = 16 * MIB;

    /** A collector may leave garbage in place until it has been asked several times. */
    private static final int COLLECTIONS = 4;

    private static final Pattern C_HEAP = Pattern.compile("C-Heap outstanding allocations: (\\d+)K");

    private Footprint() {}

    /** Runs a job to warm up and then in earnest, and waits until the process holds no more than it did between the two. */
    static void assertNoLeak(int warmUpRounds, int rounds, Call.Job job) throws Exception {
        job.run(warmUpRounds);
        // The heap comes last, since the other measurements load classes when they are first made.
        long nativeBytes = nativeMemory();
        long threads = ownThreads();
        long descriptors = openDescriptors();
        long heapBytes =
                IntStream.range(0, COLLECTIONS).mapToLong(_ -> liveHeap()).min().orElseThrow();

        job.run(rounds);

        SuiteAssertions.eventually(() -> {
            assertThat(openDescriptors()).as("descriptors").isLessThanOrEqualTo(descriptors);
            assertThat(ownThreads()).as("threads").isLessThanOrEqualTo(threads);
            assertThat(liveHeap() - heapBytes).as("growth of the heap").isLessThan(HEAP_SLACK);
            assertThat(nativeMemory() - nativeBytes)
                    .as("growth of native memory")
                    .isLessThan(NATIVE_SLACK);
        });
    }

    private static long liveHeap() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP)
                .map(MemoryPoolMXBean::getCollectionUsage)
                .filter(Objects::nonNull)
                .mapToLong(MemoryUsage::getUsed)
                .sum();
    }

    /** Returns the C heap in use where the JVM reports it, as it does with glibc, and else the direct buffers. */
    private static long nativeMemory() {
        try {
            Object report = ManagementFactory.getPlatformMBeanServer()
                    .invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmInfo", null, null);
            Matcher inUse = C_HEAP.matcher(report.toString());
            if (inUse.find()) {
                return Long.parseLong(inUse.group(1)) * KIB;
            }
        } catch (JMException e) {
            throw new IllegalStateException("this JVM does not report its memory", e);
        }
        return ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                .mapToLong(BufferPoolMXBean::getMemoryUsed)
                .sum();
    }

    /** Leaves out the carriers of virtual threads, which the JDK starts and ends as it likes, and the process's one clock. */
    private static long ownThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> !thread.getName().matches("ForkJoinPool.*|verbena-clock"))
                .count();
    }

    /** Returns 0 where the system does not count them. */
    private static long openDescriptors() {
        return ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean unix
                ? unix.getOpenFileDescriptorCount()
                : 0;
    }
}
