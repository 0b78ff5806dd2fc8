package dev.verbena.benchmarks;

import com.sun.management.OperatingSystemMXBean;
import com.sun.management.UnixOperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.JMException;
import javax.management.ObjectName;

/** What this process costs. The kernel's socket memory is not counted. */
final class Footprint {
    static final String JVM_OPTION = "-XX:NativeMemoryTracking=summary";

    /** Lets the compiler and the timers of fresh connections finish. */
    private static final Duration SETTLING = Duration.ofSeconds(3);

    /** The category that arenas and direct buffers allocate in. */
    private static final Pattern OFF_HEAP = Pattern.compile("Other \\(reserved=\\d+, committed=(\\d+)");

    private Footprint() {}

    static Map<String, Number> over(Duration watched) throws IOException, InterruptedException, JMException {
        long offHeap = offHeapBytes();
        System.gc();
        long heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        Thread.sleep(SETTLING);

        long cpuBefore = system.getProcessCpuTime();
        long start = System.nanoTime();
        Thread.sleep(watched);
        double percent = 100.0 * (system.getProcessCpuTime() - cpuBefore) / (System.nanoTime() - start);
        return Map.of(
                "cpu_percent", percent, "threads", threads(), "heap", heap, "native", offHeap, "shared", sharedBytes());
    }

    static Map<String, Number> now() throws IOException, JMException {
        System.gc();
        return Map.of(
                "threads",
                threads(),
                "heap",
                ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed(),
                "native",
                offHeapBytes(),
                "shared",
                sharedBytes(),
                "descriptors",
                ManagementFactory.getPlatformMXBean(UnixOperatingSystemMXBean.class)
                        .getOpenFileDescriptorCount());
    }

    /** Returns the shared pages that this process has touched, and its page tables. */
    private static long sharedBytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("RssShmem:") || line.startsWith("VmPTE:"))
                .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
    }

    /** Leaves out the carriers of virtual threads, which the JDK starts and ends as it likes, up to one for a core. */
    private static long threads() {
        return Thread.getAllStackTraces().keySet().stream()
                .map(Thread::getThreadGroup)
                .filter(group -> group != null && !group.getName().equals("CarrierThreads"))
                .count();
    }

    private static long offHeapBytes() throws JMException {
        String report = (String) ManagementFactory.getPlatformMBeanServer()
                .invoke(
                        new ObjectName("com.sun.management:type=DiagnosticCommand"),
                        "vmNativeMemory",
                        new Object[] {new String[] {"summary", "scale=b"}},
                        new String[] {String[].class.getName()});
        Matcher matcher = OFF_HEAP.matcher(report);
        if (!matcher.find()) {
            throw new IllegalStateException("the JVM reports no native memory; start it with " + JVM_OPTION);
        }
        return Long.parseLong(matcher.group(1));
    }
}
