package dev.verbena.ipoib.link;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Event;
import dev.verbena.RdmaException;
import dev.verbena.ipoib.wire.IpAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Broadcast and multicast on a fabric that has neither: each peer gets a copy. The connection manager tells their queue pairs. */
final class ReplicatedMulticast implements MulticastTransport {
    private static final Duration PATIENCE = Duration.ofSeconds(1);
    private static final long REFRESH_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final LinkEngine link;
    private final Acceptor acceptor;
    private final List<Peer> peers;

    ReplicatedMulticast(LinkEngine link) throws RdmaException {
        this.link = link;
        acceptor = link.owned.add(link.cm.listen(
                link.config.portOn(link.config.gid()),
                AcceptorOptions.defaults().forDatagrams().withEvents(link.events)));
        peers = link.config.peers().stream()
                .map(host -> new Peer(host, link.now))
                .toList();
    }

    @Override
    public void send(int slot, int length, IpAddress group) {
        for (int index = 0; index < peers.size(); index++) {
            link.ud.send(slot, length, peers.get(index).destination);
        }
    }

    @Override
    public void onTick() {
        for (Peer peer : peers) {
            if (link.now - peer.askAt >= 0) {
                peer.askAt = link.now + (peer.destination == null ? PATIENCE.toNanos() : REFRESH_NANOS);
                link.cm.startLookUp(
                        link.config.portOn(peer.host),
                        ConnectParameters.defaults().withTimeout(PATIENCE).withPrivateData(link.privateData),
                        link.events);
            }
        }
    }

    /** A look-up also tells who asks, so a peer that starts is known at once. */
    @Override
    public void onEvent(Event event) {
        if (event instanceof Event.ConnectRequested(ConnectRequest request)
                && request.acceptor().equals(acceptor)) {
            IpAddress host = IpAddress.of(request.peer().address().getAddress());
            CmPrivateData privateData = CmPrivateData.parse(request.peer().privateData());
            if (privateData == null || !link.config.admits(host)) {
                request.reject("this host is not a peer");
            } else {
                request.answer(link.ud.queuePair, new byte[0]);
                note(host, privateData.udQpn());
            }
        } else if (event instanceof Event.ServiceFound(DatagramService service)) {
            IpAddress host = IpAddress.of(service.address().getAddress());
            if (service.address().equals(link.config.portOn(host))) {
                note(host, service.queuePair());
            }
        }
    }

    private void note(IpAddress host, int queuePair) {
        for (Peer peer : peers) {
            if (peer.host.equals(host) && (peer.destination == null || peer.destination.queuePair() != queuePair)) {
                UdQueuePair.close(peer.destination);
                peer.destination = link.ud.open(host, queuePair);
            }
        }
    }

    @Override
    public void close() {
        peers.forEach(peer -> UdQueuePair.close(peer.destination));
    }

    private static final class Peer {
        final IpAddress host;
        long askAt;

        @Nullable
        Destination destination;

        Peer(IpAddress host, long now) {
            this.host = host;
            askAt = now;
        }
    }
}
