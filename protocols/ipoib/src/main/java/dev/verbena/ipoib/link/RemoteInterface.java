package dev.verbena.ipoib.link;

import dev.verbena.Destination;
import dev.verbena.ipoib.wire.HardwareAddress;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Another interface on the link, which may have several IP addresses. Reference-counted by neighbour entries and connections. */
final class RemoteInterface {
    final HardwareAddress address;
    final @Nullable Destination udDestination;

    /** Packets that are too large for a datagram, and wait for a connection. */
    final PendingPackets.Queue held = new PendingPackets.Queue();

    /** Those that have not ended, the oldest first. */
    final List<RcConnection> connections = new ArrayList<>(1);

    /** Whether it says that it takes connections. */
    boolean supportsConnectedMode;

    @Nullable
    RcConnection sender;

    /** Our own request, while it is outstanding. */
    @Nullable
    RcConnection attempt;

    /** Whether it has answered address resolution since connecting last failed. */
    boolean isAnswering;

    int failures;
    long retryAt;
    private final LinkEngine link;
    private int refCount;

    private RemoteInterface(LinkEngine link, HardwareAddress address) {
        this.link = link;
        this.address = address;
        udDestination = link.ud.open(address.gid(), address.queuePair());
        retryAt = link.now;
    }

    static RemoteInterface retain(LinkEngine link, HardwareAddress address) {
        RemoteInterface remote = link.remotes.computeIfAbsent(address, _ -> new RemoteInterface(link, address));
        remote.refCount++;
        return remote;
    }

    void release() {
        if (--refCount == 0) {
            link.remotes.remove(address);
            link.pending.resume(held);
            UdQueuePair.close(udDestination);
        }
    }
}
