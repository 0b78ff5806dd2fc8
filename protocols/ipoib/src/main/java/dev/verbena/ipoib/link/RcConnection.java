package dev.verbena.ipoib.link;

import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.ipoib.wire.HardwareAddress;

/** One RC queue pair to a {@link RemoteInterface}. */
final class RcConnection {
    /** The frames that it may have in flight. */
    static final int WINDOW = 64;

    final RemoteInterface remote;
    final QueuePair queuePair;
    final Service service;
    final boolean isActiveSide;
    int mtu;
    int inFlight;
    boolean isEstablished;
    boolean hasEnded;

    /** When a frame last came or completed. */
    long activeAt;

    RcConnection(LinkEngine link, HardwareAddress peer, Service service, boolean isActiveSide, QueuePairOptions options)
            throws RdmaException {
        this.service = service;
        this.isActiveSide = isActiveSide;
        queuePair = link.domain.createQueuePair(options);
        queuePair.setAttachment(this);
        remote = RemoteInterface.retain(link, peer);
        activeAt = link.now;
    }

    /** Linux sends on the connections that it makes, and receives on those that it accepts. */
    boolean maySend() {
        return isEstablished && !hasEnded && (isActiveSide || service != Service.LINUX);
    }

    /** What a request names, in the order in which they are tried. */
    enum Service {
        /** RFC 4755, 3.5. */
        STANDARD(0x01L << 56),
        LINUX(0x10L << 56),

        /** librdmacm knows only ports. */
        PORT(0);

        final long firstId;

        Service(long firstId) {
            this.firstId = firstId;
        }
    }
}
