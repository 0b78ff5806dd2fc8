package dev.verbena.iser.scsi;

import dev.verbena.iser.Disk;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/**
 * Keeps a write that is slow on its way to a disk from landing on top of a later one. Thread-safe.
 *
 * <p>An initiator orders its own commands by waiting for their responses. It cannot wait for a command that was aborted, or that
 * belongs to another session, whose end the target may not have noticed yet. So a write waits for each earlier one that overlaps it,
 * unless both are live commands of one session.
 *
 * <p>A session takes its tickets in the order in which it queues the commands for its threads. So the oldest ticket always has a
 * thread, and waits for nothing.
 */
public final class WriteOrder {
    /** A server that is closed may leave a command behind on a disk that the next one serves. */
    private static final Map<Disk, WriteOrder> BY_DISK = new WeakHashMap<>();

    /** Oldest first. The sessions' command windows bound it. */
    private final List<Ticket> tickets = new ArrayList<>();

    private int waiting;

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

        private Ticket(ItNexus nexus, PreparedCommand.Extent extent, boolean isOrdered) {
            this.nexus = nexus;
            this.extent = extent;
            this.isOrdered = isOrdered;
        }

        /** Waits for as long as the disk takes, and returns whether the command may run. It may not once it is aborted. */
        public boolean await() {
            synchronized (WriteOrder.this) {
                while (!aborted && isBlocked()) {
                    waiting++;
                    try {
                        WriteOrder.this.wait();
                    } catch (InterruptedException leftByAnEarlierCommand) {
                        // Only an abort ends the wait.
                    } finally {
                        waiting--;
                    }
                }
                begun = !aborted;
                return begun;
            }
        }

        private boolean isBlocked() {
            for (Ticket earlier : tickets) {
                if (earlier.equals(this)) {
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
                if (!begun) {
                    tickets.remove(this);
                }
                wakeWaiting();
            }
        }

        /** Says that the command is off the disk. */
        public void end() {
            synchronized (WriteOrder.this) {
                tickets.remove(this);
                wakeWaiting();
            }
        }

        private void wakeWaiting() {
            if (waiting > 0) {
                WriteOrder.this.notifyAll();
            }
        }
    }
}
