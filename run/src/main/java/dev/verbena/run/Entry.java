package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EFAULT;
import static dev.verbena.rdmacore.ffi.Constants.EINVAL;
import static dev.verbena.rdmacore.ffi.Constants.EIO;
import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;
import static dev.verbena.rdmacore.ffi.Constants.EOPNOTSUPP;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.UnsupportedFeatureException;
import dev.verbena.run.guard.CallSite;
import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.Mistake;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Where the library's C half enters Java. No exception leaves a call, since that would end the process. */
@SuppressWarnings("restricted")
final class Entry {
    /** Has the C half repeat a poll with its stack. It is {@code ERESTART}, as in {@code jvm.c}. */
    private static final int NEEDS_STACK = 85;

    private final Verb[] byCode;
    private final Verbs verbs;

    private Entry(Verb[] byCode, Verbs verbs) {
        this.byCode = byCode;
        this.verbs = verbs;
    }

    /**
     * Opens the process's device. It is called once, through JNI.
     *
     * @param names the verbs in the order of their codes
     * @param limits a {@code struct ibv_device_attr}
     * @param space zeroed memory for the structures that the program gets
     * @return the address of a C function for {@link #call}, or a negated error number
     */
    static long open(long names, long gid, long limits, long space, long spaceBytes)
            throws ReflectiveOperationException {
        String[] each = MEMORY.getString(names).split(" ", 0);
        Verb[] byCode = new Verb[each.length];
        for (int code = 0; code < each.length; code++) {
            byCode[code] = Verb.valueOf(each[code]);
        }
        Verbs verbs;
        try {
            verbs = new Verbs(new Adapter(AhAttributes.addressOf(gid), limits, MEMORY.asSlice(space, spaceBytes)));
        } catch (RdmaException | IllegalArgumentException e) {
            System.err.println("verbena: cannot open the device: " + e.getMessage());
            return e instanceof RdmaException failure ? -Refusal.of(failure).errno : -EINVAL;
        }
        FunctionDescriptor type = FunctionDescriptor.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
        MethodHandle call = MethodHandles.lookup().bind(new Entry(byCode, verbs), "call", type.toMethodType());
        return Linker.nativeLinker().upcallStub(call, type, Arena.global()).address();
    }

    /** Called through JNI after a fault. The JVM throws the error for that only when the thread next leaves native code. */
    static void settle() {
        var _ = Runtime.getRuntime().freeMemory();
    }

    @SuppressWarnings("UnusedMethod") // The upcall's handle finds it.
    private long call(long code, long a, long b, long c, long d, long e, long site) {
        Verb verb = byCode[(int) code];
        try {
            if (verbs.adapter.guard != null) {
                CallSite.enter(site);
            }
            verbs.adapter.faults.count(verb);
            return verbs.call(verb, a, b, c, d, e);
        } catch (Throwable failure) {
            return -errnoOf(verb, failure);
        }
    }

    private int errnoOf(Verb verb, Throwable failure) {
        try {
            Refusal refusal = switch (failure) {
                case Refusal own -> own;
                case RdmaException failed -> Refusal.of(failed);
                case UnsupportedFeatureException _ -> new Refusal(EOPNOTSUPP, String.valueOf(failure.getMessage()));
                case LimitExceededException _ -> Refusal.invalid(String.valueOf(failure.getMessage()));
                case IllegalArgumentException _, IllegalStateException _ ->
                    Refusal.invalid(String.valueOf(failure.getMessage()));
                case InternalError _, IndexOutOfBoundsException _ ->
                    new Refusal(
                            EFAULT,
                            new Mistake(
                                    Check.POINTER,
                                    "an argument points to memory that is not there",
                                    "check each pointer in the call's structures, and that all the program's parts are built with the same headers"));
                case OutOfMemoryError _ -> new Refusal(ENOMEM, "the JVM is out of memory; raise -Xmx in VERBENA_OPTS");
                default -> new Refusal(EIO, "Verbena has failed: " + failure);
            };
            if (refusal.mistake != null && verbs.adapter.guard != null) {
                if (CallSite.current() == null) {
                    return NEEDS_STACK;
                }
                verbs.adapter.explanations.give(refusal.mistake.here("called"));
            } else if (!refusal.isOrdinary) {
                verbs.adapter.explanations.give(verb.function + ": " + refusal.getMessage());
            }
            return refusal.errno;
        } catch (Throwable cannotExplain) {
            return failure instanceof OutOfMemoryError ? ENOMEM : EFAULT;
        }
    }
}
