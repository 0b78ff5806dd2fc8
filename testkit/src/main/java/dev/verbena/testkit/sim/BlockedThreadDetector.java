package dev.verbena.testkit.sim;

import java.lang.management.ThreadInfo;
import java.util.concurrent.FutureTask;
import java.util.function.LongPredicate;
import java.util.regex.Pattern;

/**
 * Samples the one thread of a simulation that should be running, and finds it blocked outside the simulator. The JDK tells nobody
 * when a thread parks or wakes, so such a wait cannot be scheduled, only noticed.
 *
 * <p>A wait for something real, such as a logger's lock or another thread's file I/O, must pass. It is told apart by a thread
 * outside the simulation that is working meanwhile. Time is counted in samples, so a loaded machine or a stopped process delays the
 * verdict and does not cause one. Not thread-safe.
 */
final class BlockedThreadDetector {
    static final long TICK_NANOS = 20_000_000;

    /** Half a second in which nothing ran that could end the wait. */
    private static final int QUIET_TICKS = 25;

    /** Ten seconds, since the threads that are working may have nothing to do with the wait. */
    private static final int MAX_TICKS = 500;

    private static final Pattern JDK = Pattern.compile("(java|jdk|sun)\\.");

    private final RealThreads real;
    private final LongPredicate isSimulated;
    private int ticks;
    private int quietTicks;
    private int runningTicks;
    private long cpuNanos;

    /** {@code isSimulated} tells by its ID whether a thread belongs to the simulation, and so stands still during the wait. */
    BlockedThreadDetector(RealThreads real, LongPredicate isSimulated) {
        this.real = real;
        this.isSimulated = isSimulated;
    }

    /** Takes one sample, a tick after the last. Returns whether the thread is stuck. */
    boolean sample(Thread thread) {
        ThreadInfo info = RealThreads.infoOf(thread);
        long cpuBefore = cpuNanos;
        cpuNanos = RealThreads.cpuNanosOf(thread);
        if (info != null && info.isSuspended()) {
            // A debugger holds it.
            reset();
        } else if (RealThreads.isWaiting(thread)) {
            long owner = info == null ? -1 : info.getLockOwnerId();
            boolean quiet = owner >= 0 ? isSimulated.test(owner) : !real.isAnotherWorking(thread);
            runningTicks = 0;
            // A working thread may be missed by a sample, and an idle one may be caught waking.
            quietTicks = quiet ? quietTicks + 1 : Math.max(0, quietTicks - 1);
            ticks++;
        } else if (cpuNanos >= 0 && cpuNanos == cpuBefore) {
            // It is in a system call, or waits for a class that another thread initialises.
            ticks++;
        } else if (++runningTicks > 1) {
            // Not at the first, which may be a loop between two of its sleeps.
            reset();
        }
        return quietTicks >= QUIET_TICKS || ticks >= MAX_TICKS;
    }

    void reset() {
        ticks = 0;
        quietTicks = 0;
    }

    /** Returns whether the thread has been stuck for four times as long as it takes to find that. */
    boolean isLongStuck() {
        return quietTicks >= 4 * QUIET_TICKS || ticks >= 4 * MAX_TICKS;
    }

    static boolean isApplication(StackTraceElement frame) {
        return !JDK.matcher(frame.getClassName()).lookingAt()
                && !frame.getClassName().contains("$$Lambda");
    }

    /** Names the wait of a stuck thread, and the remedy. The cause has that thread's stack. */
    static IllegalStateException explain(Thread thread, long seed) {
        StackTraceElement[] frames = thread.getStackTrace();
        ThreadInfo info = RealThreads.infoOf(thread);
        String call = "a synchronized block";
        String place = "";
        for (StackTraceElement frame : frames) {
            // A task that is a method reference has no frame of its own.
            if (frame.getClassName().equals(FutureTask.class.getName())
                    && frame.getMethodName().equals("run")) {
                break;
            }
            if (isApplication(frame)) {
                place = " at " + frame;
                break;
            }
            if (!frame.getClassName().contains("$$Lambda")) {
                String type = frame.getClassName();
                call = type.substring(type.lastIndexOf('.') + 1) + '.' + frame.getMethodName();
            }
        }
        String owner = info == null ? null : info.getLockOwnerName();
        String remedy = owner != null
                ? "Thread \"" + owner + "\" holds the lock; release it before any call that waits in the simulation"
                : "Wait with Simulation.runUntil or Testbed.until, as in runUntil(future::isDone, limit), with runFor,"
                        + " or on the Future that start returns";
        Exception stack = new Exception("the stack of thread \"" + thread.getName() + '"');
        stack.setStackTrace(frames);
        return new IllegalStateException(
                "thread \"" + thread.getName() + "\" blocked in " + call + place + ". The simulation cannot see that"
                        + " wait, and stands still during it (seed " + seed + "). " + remedy,
                stack);
    }
}
