package dev.verbena.ipoib.link;

import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.ipoib.wire.HardwareAddress;

/** One reliable queue pair to a station. */
final class Connection {
    /** The frames that it may have in flight. */
    static final int WINDOW = 64;

    final Station station;
    final QueuePair queuePair;
    final Service service;
    final boolean isOurs;
    int mtu;
    int inFlight;
    boolean isEstablished;
    boolean hasEnded;

    /** When a frame last came or completed. */
    long activeAt;

    Connection(Link link, HardwareAddress peer, Service service, boolean isOurs, QueuePairOptions options)
            throws RdmaException {
        this.service = service;
        this.isOurs = isOurs;
        queuePair = link.domain.createQueuePair(options);
        queuePair.setAttachment(this);
        station = Station.hold(link, peer);
        activeAt = link.now;
    }

    /** Linux sends on the connections that it makes, and receives on those that it accepts. */
    boolean maySend() {
        return isEstablished && !hasEnded && (isOurs || service != Service.LINUX);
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
