package dev.verbena.soft.net;

import java.lang.foreign.MemorySegment;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The memory that is known to have no file behind it, so that reading it cannot raise SIGBUS. Thread-safe.
 *
 * <p>{@link MemorySegment#isMapped} cannot tell: it is false for a file that native code has mapped.
 */
public final class AnonymousMemory {
    /** One for each open region that a domain has allocated. Its slices have the same. */
    private static final Set<MemorySegment.Scope> SCOPES = ConcurrentHashMap.newKeySet();

    private AnonymousMemory() {}

    /** Adds a segment, and with it all else of its arena. */
    public static void add(MemorySegment segment) {
        SCOPES.add(segment.scope());
    }

    public static void remove(MemorySegment segment) {
        SCOPES.remove(segment.scope());
    }

    public static boolean contains(MemorySegment segment) {
        return SCOPES.contains(segment.scope());
    }
}
