package dev.verbena.internal.connection;

import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The large send buffers that the connections of a device share. One holds the fragments of a long message, so that they leave in one batch
 * while an idle connection keeps only its few small buffers. They are allocated on demand, and the most recent is reused first, since the
 * CPU's cache still has it. Thread-safe.
 */
final class SendBufferPool {
    /** The default receives of a peer. */
    static final int FRAGMENTS = 16;

    static final int BYTES = FRAGMENTS * (FragmentHeader.BYTES + 4096);

    private static final int MAX_BUFFERS = 32;

    private final List<Region> free = new ArrayList<>();
    private int allocated;

    /**
     * Returns null if the limit is reached.
     *
     * @throws RdmaException if the system has no memory for it
     */
    synchronized @Nullable Region take(ProtectionDomain domain) throws RdmaException {
        for (int index = free.size() - 1; index >= 0; index--) {
            if (free.get(index).domain().equals(domain)) {
                return free.remove(index);
            }
        }
        if (allocated == MAX_BUFFERS) {
            return null;
        }
        Region buffer = domain.device().guard().exempt(Endpoint.ALL_CHECKS, () -> domain.allocate(BYTES));
        allocated++;
        return buffer;
    }

    synchronized void giveBack(Region buffer) {
        free.add(buffer);
    }

    /** Takes out the free buffers of a domain, for the caller to close. Each user does that at its end, so the last leaves none to keep the domain open. */
    synchronized Region[] evict(ProtectionDomain domain) {
        Region[] evicted =
                free.stream().filter(buffer -> buffer.domain().equals(domain)).toArray(Region[]::new);
        free.removeAll(List.of(evicted));
        allocated -= evicted.length;
        return evicted;
    }
}
