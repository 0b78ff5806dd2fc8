package dev.verbena.iser.scsi;

import dev.verbena.iser.Disk;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a write that is slow on its way to a disk from landing on top of a later one. Thread-safe.
 *
 * <p>An initiator orders its own commands by waiting for their responses. It cannot wait for a command that was aborted, or that
 * belongs to another session, whose end the target may not have noticed yet. So a write waits for each earlier one that overlaps it,
 * unless both are live commands of one session.
 */
public final class WriteOrder {
    /** A server that is closed may leave a command behind on a disk that the next one serves. */
    private static final Map<Disk, WriteOrder> BY_DISK = new WeakHashMap<>();

    /** Oldest first. The sessions' command windows bound it. */
    private final List<Ticket> tickets = new ArrayList<>();

    /** How many tickets are deferred. */
    int waiting;

    private WriteOrder() {}

    static WriteOrder of(Disk disk) {
        synchronized (BY_DISK) {
            return BY_DISK.computeIfAbsent(disk, _ -> new WriteOrder());
        }
    }

    synchronized Ticket take(ItNexus nexus, PreparedCommand.Extent extent, boolean isOrdered) {
        Ticket ticket = new Ticket(nexus, extent, isOrdered);
        tickets.add(ticket);
        return ticket;
    }

    /** One command's place in the order. */
    public final class Ticket {
        private final ItNexus nexus;
        private final PreparedCommand.Extent extent;

        /** An ORDERED task also waits for aborted writes elsewhere on the disk. */
        private final boolean isOrdered;

        private boolean begun;
        private boolean aborted;
        private @Nullable Runnable resume;

        private Ticket(ItNexus nexus, PreparedCommand.Extent extent, boolean isOrdered) {
            this.nexus = nexus;
            this.extent = extent;
            this.isOrdered = isOrdered;
        }

        /**
         * Returns whether the command must wait for earlier ones. If not, it has begun, unless it was aborted.
         *
         * @param askAgain runs once when the wait is over, under a lock, so it must only queue the command
         */
        public boolean defer(Runnable askAgain) {
            synchronized (WriteOrder.this) {
                boolean waits = isBlocked();
                begun = !waits && !aborted;
                resume = waits ? askAgain : null;
                waiting += waits ? 1 : 0;
                return waits;
            }
        }

        /** For the thread that has called {@link #defer}. */
        public boolean hasBegun() {
            return begun;
        }

        private boolean isBlocked() {
            for (Ticket earlier : tickets) {
                if (aborted || earlier.equals(this)) {
                    break;
                }
                if (earlier.extent.overlaps(extent)
                        ? earlier.aborted || !earlier.nexus.equals(nexus) || earlier.extent.atomic() || extent.atomic()
                        : isOrdered && earlier.aborted) {
                    return true;
                }
            }
            return false;
        }

        public void abort() {
            synchronized (WriteOrder.this) {
                aborted = true;
                resumeIfClear();
                if (!begun) {
                    end();
                }
            }
        }

        /** Says that the command is off the disk. */
        public void end() {
            synchronized (WriteOrder.this) {
                tickets.remove(this);
                for (int index = 0; waiting > 0 && index < tickets.size(); index++) {
                    tickets.get(index).resumeIfClear();
                }
            }
        }

        private void resumeIfClear() {
            Runnable askAgain = resume;
            if (askAgain != null && !isBlocked()) {
                resume = null;
                waiting--;
                askAgain.run();
            }
        }
    }
}
