package dev.verbena;

/**
 * When a queue pair gets a protection domain of its own, so that {@link QueuePair#shareExclusively} works on an adapter that cannot tie a key
 * to a queue pair. That domain closes with the queue pair and the last region in it.
 *
 * <p>While the creating domain has a grant of {@link Region#share}, its peers belong together, and only {@link #ALWAYS} takes one out.
 *
 * @see QueuePair#lease
 */
public enum Isolation {
    NEVER,

    /** If an exclusive grant keeps further queue pairs out of the creating domain. */
    IF_RESERVED,

    /**
     * Also if the device might not be able to tie a grant on the domain's regions to one queue pair, or lacks {@link
     * Feature#PROTECTED_READ_SINKS}.
     */
    IF_NEEDED,

    ALWAYS
}
