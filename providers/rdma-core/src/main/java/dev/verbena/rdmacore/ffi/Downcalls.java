package dev.verbena.rdmacore.ffi;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * Calls into C. On x86-64 and AArch64 up to six integers travel in registers, so one function descriptor serves every
 * function.
 */
@SuppressWarnings("restricted")
public final class Downcalls {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final int MAX_ARGUMENTS = 6;
    private static final MethodHandle WITH_ERRNO = LINKER.downcallHandle(
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
            Linker.Option.captureCallState("errno"));
    private static final MethodHandle FAST =
            LINKER.downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    private static final MethodHandle FAST_POINTER =
            LINKER.downcallHandle(FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    private static final long ERRNO =
            Linker.Option.captureStateLayout().byteOffset(MemoryLayout.PathElement.groupElement("errno"));

    private Downcalls() {}

    /** For an entry of an operation table. Does not allocate. */
    public static int fast(MemorySegment function, long a, long b, long c) {
        try {
            return (int) FAST.invokeExact(function, a, b, c);
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Does not allocate, and so does not capture {@code errno}. */
    public static long fastPointer(MemorySegment function, long a, long b, long c, long d) {
        try {
            return (long) FAST_POINTER.invokeExact(function, a, b, c, d);
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    public static Result call(String name, MemorySegment function, long... arguments) {
        long[] all = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
            long value = (long) WITH_ERRNO.invokeExact(function, state, all[0], all[1], all[2], all[3], all[4], all[5]);
            return new Result(name, value, state.get(JAVA_INT, ERRNO));
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /**
     * Runs a blocking call. From a virtual thread it runs on a new platform thread, because a wait in C would pin the
     * carrier. Ignores interrupts.
     */
    static <T> T offCarrier(Supplier<T> call) {
        if (!Thread.currentThread().isVirtual()) {
            return call.get();
        }
        return CompletableFuture.supplyAsync(
                        call,
                        task -> Thread.ofPlatform()
                                .daemon()
                                .name("verbena-wait")
                                .start(task))
                .join();
    }

    public static Result libc(String name, long... arguments) {
        return call(name, LINKER.defaultLookup().findOrThrow(name), arguments);
    }

    public static String text(long address) {
        return address == 0 ? "" : StructMember.MEMORY.getString(address);
    }

    public static long pointerAt(long address) {
        return StructMember.MEMORY.get(JAVA_LONG, address);
    }

    /** Returns the address of zeroed memory. */
    public static long allocate(Arena arena, long bytes) {
        return arena.allocate(bytes, Long.BYTES).address();
    }

    /** What a function returned, and {@code errno} after it. */
    public record Result(String function, long value, int errno) {
        public long pointer() throws CallFailed {
            if (value == 0) {
                throw new CallFailed(function, errno);
            }
            return value;
        }

        /** For functions that return 0, or else an error number or -1. */
        public void check() throws CallFailed {
            if (!succeeded()) {
                throw new CallFailed(function, (int) value > 0 ? (int) value : errno);
            }
        }

        public boolean succeeded() {
            return (int) value == 0;
        }
    }
}
