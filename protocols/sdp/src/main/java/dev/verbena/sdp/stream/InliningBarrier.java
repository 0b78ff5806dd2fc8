package dev.verbena.sdp.stream;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Makes a call that the JIT cannot inline, for a few nanoseconds.
 *
 * <p>Every call from a program's read down to the provider's system call has one target, so C2 would compile all of that path anew into each
 * method along it. On two busy cores, that kept a Netty server in unoptimised code for 13 s.
 */
final class InliningBarrier {
    /** The JIT sees through a handle only if that is a constant. */
    @SuppressWarnings({"FieldCanBeFinal", "NonFinalStaticField"})
    private static MethodHandle run = findRun();

    private InliningBarrier() {}

    private static MethodHandle findRun() {
        try {
            return MethodHandles.publicLookup().findVirtual(Runnable.class, "run", MethodType.methodType(void.class));
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.getMessage(), e);
        }
    }

    static void run(Runnable action) {
        try {
            run.invokeExact(action);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
