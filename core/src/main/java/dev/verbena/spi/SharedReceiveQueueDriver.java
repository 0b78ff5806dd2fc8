package dev.verbena.spi;

import dev.verbena.RdmaException;

/** A receive queue that several queue pairs draw from. */
public interface SharedReceiveQueueDriver {
    /** The doorbell: more requests are {@linkplain WorkQueue#published published}. Neither blocks nor allocates. */
    void flush();

    /** Asks for one call when fewer than {@code watermark} receives are left. */
    void armLowWatermark(int watermark) throws RdmaException;

    void close();
}
