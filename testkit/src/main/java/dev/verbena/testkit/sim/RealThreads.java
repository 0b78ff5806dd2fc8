package dev.verbena.testkit.sim;

import java.lang.management.LockInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the JVM tells of its threads, from which a {@link BlockedThreadDetector} judges whether a wait may end by itself. Thread-safe. */
final class RealThreads {
    private static final ThreadMXBean JVM = ManagementFactory.getThreadMXBean();
    private static final Pattern EVENT_LOOP = Pattern.compile("sun\\.nio\\.ch\\.(W?EPoll|KQueue)");

    /**
     * The threads that were in a system call or asleep before the simulation began, such as a test runner's reader of its pipe. They
     * are taken to be idle whenever they are found so again.
     */
    private final Set<Long> background = all().filter(RealThreads::isInCallOrAsleep)
            .map(ThreadInfo::getThreadId)
            .collect(Collectors.toUnmodifiableSet());

    private static Stream<ThreadInfo> all() {
        return Arrays.stream(JVM.getThreadInfo(JVM.getAllThreadIds())).filter(Objects::nonNull);
    }

    private static boolean isInCallOrAsleep(ThreadInfo info) {
        return info.isInNative() || (info.getThreadState() == Thread.State.TIMED_WAITING && info.getLockInfo() == null);
    }

    /** Returns null for a thread that is virtual or has ended. */
    static @Nullable ThreadInfo infoOf(Thread thread) {
        return JVM.getThreadInfo(thread.threadId());
    }

    /** Returns -1 if it is not known. */
    static long cpuNanosOf(Thread thread) {
        return JVM.getThreadCpuTime(thread.threadId());
    }

    /** Returns whether a thread is parked, blocked, asleep or in a selector. */
    static boolean isWaiting(Thread thread) {
        return switch (thread.getState()) {
            case BLOCKED, WAITING, TIMED_WAITING -> true;
            case NEW, TERMINATED -> false;
            case RUNNABLE -> {
                ThreadInfo info = infoOf(thread);
                yield info != null
                        && info.isInNative()
                        && Arrays.stream(thread.getStackTrace())
                                .anyMatch(frame -> frame.getClassName().equals("sun.nio.ch.SelectorImpl"));
            }
        };
    }

    static boolean isAsleep(StackTraceElement[] frames) {
        return Arrays.stream(frames)
                .anyMatch(frame -> frame.getClassName().equals("java.lang.Thread")
                        && frame.getMethodName().startsWith("sleep"));
    }

    /** Returns whether any thread but the caller and {@code waiter} computes, does I/O or sleeps, and so may yet end a wait. */
    boolean isAnotherWorking(Thread waiter) {
        long self = Thread.currentThread().threadId();
        return all().filter(info -> info.getThreadId() != waiter.threadId() && info.getThreadId() != self)
                .filter(info -> !(background.contains(info.getThreadId()) && isInCallOrAsleep(info)))
                .anyMatch(RealThreads::isWorking);
    }

    private static boolean isWorking(ThreadInfo info) {
        LockInfo lock = info.getLockInfo();
        if (lock != null) {
            // A carrier is shown as waiting for the virtual thread that it runs.
            return lock.getClassName().equals("java.lang.VirtualThread");
        }
        if (info.getThreadState() == Thread.State.WAITING) {
            return false;
        }
        ThreadInfo withStack = JVM.getThreadInfo(info.getThreadId(), 1);
        StackTraceElement[] top = withStack == null ? new StackTraceElement[0] : withStack.getStackTrace();
        if (info.getThreadState() != Thread.State.RUNNABLE || top.length == 0) {
            return isAsleep(top);
        }
        // The JVM's own threads count as runnable while they idle inside it, and so does an event loop.
        return info.isInNative() ? !EVENT_LOOP.matcher(top[0].getClassName()).matches() : !top[0].isNativeMethod();
    }
}
