package dev.verbena.spi;

import dev.verbena.Access;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.Set;

/** A protection domain. Thread-safe. */
public interface DomainDriver {
    /** Registers native memory for local use. A read-only segment is never written. */
    RegionDriver register(MemorySegment segment) throws RdmaException;

    /**
     * Opens memory that is registered in another domain to a peer of this one. It is {@link #register} and {@link RegionDriver#share} in one,
     * so that a provider can pin the memory once for both.
     */
    default GrantDriver share(MemorySegment segment, Set<Access> access, QueuePairDriver holder) throws RdmaException {
        RegionDriver region = register(segment);
        try {
            GrantDriver grant = region.share(0, segment.byteSize(), access, holder);
            return new GrantDriver() {
                @Override
                public RemoteRegion remote() {
                    return grant.remote();
                }

                @Override
                public boolean isValid() {
                    return grant.isValid();
                }

                @Override
                public void close() {
                    grant.close();
                    region.close();
                }
            };
        } catch (RdmaException | RuntimeException e) {
            region.close();
            throw e;
        }
    }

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
