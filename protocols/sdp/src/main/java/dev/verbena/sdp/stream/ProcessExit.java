package dev.verbena.sdp.stream;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Does for the open stacks what the kernel does for the sockets of a process that ends. Thread-safe.
 *
 * <p>Where {@link #INTERNALS} is exported to this module, as the agent arranges, that happens in the JVM's last shutdown hook, after the
 * program's own. It closes every socket. Other threads are as good as dead by then, so their calls never return, as on TCP.
 *
 * <p>Otherwise it happens in an ordinary hook, beside which the program's own may still use their sockets. That hook delivers what was
 * written and leaves open sockets open. A later close or blocking write waits for its own delivery, since nothing else will.
 */
public final class ProcessExit {
    public static final String INTERNALS = "jdk.internal.access";

    private static final int LAST_SLOT = 9;

    // Guarded by the class.
    private static final Set<StackShutdown> stacks = new LinkedHashSet<>();
    private static boolean hasLastHook;
    private static @Nullable Thread ordinaryHook;

    private static volatile @Nullable Thread closingThread;
    private static volatile boolean isFlushing;
    private static volatile @Nullable Runnable firstStep;

    private ProcessExit() {}

    static synchronized void add(StackShutdown stack) {
        stacks.add(stack);
        addHook();
    }

    /** Has an action run first of all when the process ends. There is one such action. */
    public static synchronized void setFirstStep(Runnable action) {
        firstStep = action;
        addHook();
    }

    private static void addHook() {
        if (hasLastHook || ordinaryHook != null) {
            return;
        }
        hasLastHook = addLastHook();
        if (!hasLastHook) {
            Thread hook = new Thread(null, ProcessExit::flushAll, "verbena-sdp-exit", 0, false);
            try {
                Runtime.getRuntime().addShutdownHook(hook);
                ordinaryHook = hook;
            } catch (IllegalStateException exitingAlready) {
                isFlushing = true;
            }
        }
    }

    /** A hook that stayed would keep this class's loader alive. */
    static synchronized void remove(StackShutdown stack) {
        stacks.remove(stack);
        if (stacks.isEmpty() && firstStep == null && ordinaryHook != null) {
            try {
                Runtime.getRuntime().removeShutdownHook(ordinaryHook);
                ordinaryHook = null;
            } catch (IllegalStateException exitingAlready) { // The hook finds nothing to do.
            }
        }
    }

    /** Fails if the package is not exported, or the slot is taken or past. */
    private static boolean addLastHook() {
        try {
            Object access = Class.forName(INTERNALS + ".SharedSecrets")
                    .getMethod("getJavaLangAccess")
                    .invoke(null);
            Class.forName(INTERNALS + ".JavaLangAccess")
                    .getMethod("registerShutdownHook", int.class, boolean.class, Runnable.class)
                    .invoke(access, LAST_SLOT, true, (Runnable) ProcessExit::closeAll);
            return true;
        } catch (ReflectiveOperationException e) {
            return false;
        }
    }

    private static synchronized List<StackShutdown> openStacks() {
        return List.copyOf(stacks);
    }

    /** Each step is taken for all stacks, since one may be another's peer. */
    private static void closeAll() {
        closingThread = Thread.currentThread();
        Optional.ofNullable(firstStep).ifPresent(Runnable::run);
        List<StackShutdown> open = openStacks();
        open.forEach(StackShutdown::abandon);
        open.forEach(StackShutdown::flush);
        for (StackShutdown stack : open) {
            stack.closeAtExit();
            report(stack);
        }
    }

    private static void flushAll() {
        isFlushing = true;
        Optional.ofNullable(firstStep).ifPresent(Runnable::run);
        List<StackShutdown> open = openStacks();
        open.forEach(StackShutdown::flush);
        for (StackShutdown stack : open) {
            stack.prepareToHalt();
            report(stack);
        }
    }

    /** Logging may be shut down by now, and a thread that is held may have the lock of {@code System.err}. */
    private static void report(StackShutdown stack) {
        stack.takeLosses()
                .ifPresent(loss -> new PrintStream(new FileOutputStream(FileDescriptor.err), true, System.err.charset())
                        .println("verbena: " + loss));
    }

    /** Follows a close or a blocking write, which may be the last before the JVM halts. */
    static void flushIfExiting(SdpConnection connection, WaitMode wait) {
        if (isFlushing) {
            connection.run(() -> {
                connection.teardown.flush(wait);
                connection.teardown.prepareToHalt();
            });
            report(connection.stack.shutdown);
        }
    }

    /** Makes a call of the program's, and then {@linkplain #holdIfExiting holds} back its result or failure. */
    static <T> T holdAfter(IoSupplier<T> call) throws IOException {
        try {
            return call.make();
        } finally {
            holdIfExiting();
        }
    }

    /** Never returns once the last hook has begun, except to that hook. The caller holds no lock of a stack, stream or port. */
    public static void holdIfExiting() {
        Thread closing = closingThread;
        while (closing != null && !closing.equals(Thread.currentThread())) {
            var _ = Thread.interrupted();
            LockSupport.park();
        }
    }
}
