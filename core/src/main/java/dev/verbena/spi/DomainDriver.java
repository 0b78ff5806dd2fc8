package dev.verbena.spi;

import dev.verbena.Feature;
import dev.verbena.RdmaException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** A protection domain. Thread-safe. */
public interface DomainDriver {
    /** Registers native memory for local use. A read-only segment is never written. */
    RegionDriver register(MemorySegment segment) throws RdmaException;

    QueuePairDriver createQueuePair(QueuePairSetup setup) throws RdmaException;

    /**
     * Creates a shared receive queue.
     *
     * @param onLow called once for each {@link SharedReceiveQueueDriver#armLowWatermark}
     */
    SharedReceiveQueueDriver createSharedReceiveQueue(WorkQueue receives, Runnable onLow) throws RdmaException;

    /** Called only on a device with {@link Feature#DATAGRAMS}. */
    default AddressHandleDriver createAddressHandle(InetAddress address) throws RdmaException {
        throw new UnsupportedOperationException("datagrams");
    }

    void close();
}
