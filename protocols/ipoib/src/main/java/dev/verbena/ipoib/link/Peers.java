package dev.verbena.ipoib.link;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Event;
import dev.verbena.RdmaException;
import dev.verbena.ipoib.wire.Ip;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Broadcast and multicast on a fabric that has neither: each peer gets a copy. The connection manager tells their queue pairs. */
final class Peers implements Medium {
    private static final Duration PATIENCE = Duration.ofSeconds(1);
    private static final long REFRESH_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final Link link;
    private final Acceptor acceptor;
    private final List<Peer> peers;
    private final Map<Ip, Peer> byHost = new HashMap<>();

    Peers(Link link) throws RdmaException {
        this.link = link;
        acceptor = link.owned.add(link.device
                .connectionManager()
                .listen(
                        link.plan.portOn(link.plan.gid()),
                        AcceptorOptions.defaults().forDatagrams().withEvents(link.events)));
        peers = link.plan.peers().stream().map(host -> new Peer(host, link.now)).toList();
        peers.forEach(peer -> byHost.put(peer.host, peer));
    }

    @Override
    public void send(int slot, int length, Ip group) {
        for (int index = 0; index < peers.size(); index++) {
            link.datagrams.send(slot, length, peers.get(index).destination);
        }
    }

    @Override
    public void onTick() {
        for (Peer peer : peers) {
            if (link.now - peer.askAt >= 0) {
                peer.askAt = link.now + (peer.destination == null ? PATIENCE.toNanos() : REFRESH_NANOS);
                link.device
                        .connectionManager()
                        .startLookUp(
                                link.plan.portOn(peer.host),
                                ConnectParameters.defaults()
                                        .withTimeout(PATIENCE)
                                        .withPrivateData(Offer.of(link).toBytes()),
                                link.events);
            }
        }
    }

    /** A look-up also tells who asks, so a peer that starts is known at once. */
    @Override
    public void onEvent(Event event) {
        if (event instanceof Event.ConnectRequested(ConnectRequest request)
                && request.acceptor().equals(acceptor)) {
            Ip host = Ip.of(request.peer().address().getAddress());
            Offer offer = Offer.parse(request.peer().privateData());
            if (offer == null || !link.plan.admits(host)) {
                request.reject("this host is not a peer");
            } else {
                request.answer(link.datagrams.queuePair, new byte[0]);
                note(host, offer.queuePair());
            }
        } else if (event instanceof Event.ServiceFound(DatagramService service)
                && service.address()
                        .equals(link.plan.portOn(Ip.of(service.address().getAddress())))) {
            note(Ip.of(service.address().getAddress()), service.queuePair());
        }
    }

    private void note(Ip host, int queuePair) {
        Peer peer = byHost.get(host);
        if (peer != null && (peer.destination == null || peer.destination.queuePair() != queuePair)) {
            Datagrams.close(peer.destination);
            peer.destination = link.datagrams.open(host, queuePair);
        }
    }

    @Override
    public void close() {
        peers.forEach(peer -> Datagrams.close(peer.destination));
    }

    private static final class Peer {
        final Ip host;
        long askAt;

        @Nullable
        Destination destination;

        Peer(Ip host, long now) {
            this.host = host;
            askAt = now;
        }
    }
}
