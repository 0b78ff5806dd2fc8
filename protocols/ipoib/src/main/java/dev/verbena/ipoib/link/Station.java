package dev.verbena.ipoib.link;

import dev.verbena.Destination;
import dev.verbena.ipoib.wire.HardwareAddress;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Another interface on the link, which may have several IP addresses. It lasts as long as a neighbour or a connection holds it. */
final class Station {
    final HardwareAddress address;
    final @Nullable Destination datagrams;

    /** Packets that are too large for a datagram, and wait for a connection. */
    final Backlog.Queue held = new Backlog.Queue();

    /** Those that have not ended, the oldest first. */
    final List<Connection> connections = new ArrayList<>(1);

    /** Whether it says that it takes connections. */
    boolean connects;

    @Nullable
    Connection sender;

    /** Our own request, while it is outstanding. */
    @Nullable
    Connection attempt;

    /** Whether it has answered address resolution since connecting last failed. */
    boolean isAnswering;

    int failures;
    long retryAt;
    private final Link link;
    private int holders;

    private Station(Link link, HardwareAddress address) {
        this.link = link;
        this.address = address;
        datagrams = link.datagrams.open(address.gid(), address.queuePair());
        retryAt = link.now;
    }

    static Station hold(Link link, HardwareAddress address) {
        Station station = link.stations.computeIfAbsent(address, _ -> new Station(link, address));
        station.holders++;
        return station;
    }

    void release() {
        if (--holders == 0) {
            link.stations.remove(address);
            link.backlog.resume(held);
            Datagrams.close(datagrams);
        }
    }
}
