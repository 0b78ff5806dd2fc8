package dev.verbena.cli.support;

import dev.verbena.common.Log;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Handles SIGHUP until it is closed. Left to itself, the JVM takes that signal for SIGTERM.
 *
 * <p>{@code sun.misc.Signal} is the JDK's only way to do so. It is called by reflection, since javac warns of any other use and the warning
 * cannot be suppressed. A process that was started by {@code nohup} goes on ignoring the signal.
 */
public final class HangupHandler implements AutoCloseable {
    private final @Nullable Object previous;

    /** @param action runs on a new thread for each signal */
    private HangupHandler(Runnable action) {
        previous = install(action);
    }

    /** For a server that others depend on. Log rotation and a closed terminal both send SIGHUP, and neither is a reason to stop. */
    public static HangupHandler ignoring() {
        return new HangupHandler(
                () -> Log.info("got SIGHUP, and goes on: there is nothing to reload; SIGTERM stops the server"));
    }

    /** For a server that belongs to its terminal: says why it ends, and stops the calling thread's command as SIGTERM would. */
    public static HangupHandler stopping(Consumer<String> adviser) {
        Thread command = Thread.currentThread();
        return new HangupHandler(() -> {
            adviser.accept("stopping on SIGHUP");
            command.interrupt();
        });
    }

    private static @Nullable Object install(Runnable action) {
        try {
            var run = MethodHandles.publicLookup()
                    .findVirtual(Runnable.class, "run", MethodType.methodType(void.class))
                    .bindTo(action);
            return swap(MethodHandleProxies.asInterfaceInstance(
                    Class.forName("sun.misc.SignalHandler"),
                    MethodHandles.dropArguments(run, 0, Class.forName("sun.misc.Signal"))));
        } catch (ReflectiveOperationException unavailable) {
            // The system has no such signal, or -Xrs keeps the JVM from handling it.
            return null;
        }
    }

    private static Object swap(Object handler) throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Method handle = signal.getMethod("handle", signal, Class.forName("sun.misc.SignalHandler"));
        return handle.invoke(null, signal.getConstructor(String.class).newInstance("HUP"), handler);
    }

    @Override
    public void close() {
        try {
            if (previous != null) {
                swap(previous);
            }
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("cannot restore the handler of SIGHUP", e);
        }
    }
}
