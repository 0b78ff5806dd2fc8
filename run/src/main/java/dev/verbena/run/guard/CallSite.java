package dev.verbena.run.guard;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A call of the program's into the library: its thread and its return addresses, innermost first. Immutable. */
public final class CallSite {
    private static final ThreadLocal<@Nullable CallSite> CURRENT = new ThreadLocal<>();

    public final long thread;
    final long[] frames;

    private CallSite(long thread, long[] frames) {
        this.thread = thread;
        this.frames = frames;
    }

    /** Notes this thread's call from a {@code struct call_site} of {@code library.h}, or that it is unknown if that is null. */
    public static void enter(long site) {
        CURRENT.set(site == 0 ? null : read(site));
    }

    private static CallSite read(long site) {
        long count = MEMORY.get(JAVA_LONG, site + Long.BYTES);
        return new CallSite(
                MEMORY.get(JAVA_LONG, site),
                MEMORY.asSlice(site + 2 * Long.BYTES, count * Long.BYTES).toArray(JAVA_LONG));
    }

    /** Returns the call that this thread is in. It is null while the guard is off, and for most polls. */
    public static @Nullable CallSite current() {
        return CURRENT.get();
    }

    /** Returns what two calls from one place have in common. */
    public String place() {
        return Arrays.toString(frames);
    }
}
