package dev.verbena.iser.scsi;

import dev.verbena.iser.Disk;

/** Lets tests of other packages see into a {@link WriteOrder}. */
public final class DeferredWrites {
    private DeferredWrites() {}

    public static int of(Disk disk) {
        WriteOrder order = WriteOrder.of(disk);
        synchronized (order) {
            return order.waiting;
        }
    }
}
