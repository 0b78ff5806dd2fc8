package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EADDRINUSE;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_REQUEST;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** The port of a bound ID. The device listens from the start, which reserves the port. A request that comes before the ID listens too waits for a moment. */
final class CmListener {
    /** As on Linux, a program's own backlog refuses nobody. */
    private static final int BACKLOG = 1024;

    private static final int TRIES_FOR_A_FREE_PORT = 16;

    /** As the program knows it. */
    final InetSocketAddress local;

    private final CmId id;
    private final Adapter adapter;
    private final Acceptor acceptor;
    private final @Nullable PortClaim claim;

    /** The requests that the program has got and not decided. They outlive the ID, and closing the acceptor would reject them. */
    private int undecided;

    private boolean isClosed;

    CmListener(CmId id, InetSocketAddress wanted) throws Refusal, RdmaException {
        this.id = id;
        adapter = id.adapter;
        id.cm.routes.requireUsable(wanted.getAddress());
        AcceptorOptions plain = AcceptorOptions.defaults()
                .withBacklog(BACKLOG)
                .withEvents(adapter.worker.createEventQueue(this::onEvent));
        AcceptorOptions options = id.isForDatagrams() ? plain.forDatagrams() : plain;
        Port port = adapter.hasOwnAddress ? claim(wanted, options) : new Port(listen(wanted, options), null);
        acceptor = port.acceptor;
        claim = port.claim;
        local = wanted.getPort() != 0
                ? wanted
                : new InetSocketAddress(
                        wanted.getAddress(), acceptor.localAddress().getPort());
    }

    private Acceptor listen(InetSocketAddress address, AcceptorOptions options) throws Refusal, RdmaException {
        try {
            return adapter.device.connectionManager().listen(address, options);
        } catch (RdmaException e) {
            if (e.reason() == Reason.ADDRESS_UNAVAILABLE) {
                throw Refusal.ordinary(EADDRINUSE, e.failure().message());
            }
            throw e;
        }
    }

    private Port claim(InetSocketAddress wanted, AcceptorOptions options) throws Refusal, RdmaException {
        for (int tries = wanted.getPort() == 0 ? TRIES_FOR_A_FREE_PORT : 1; ; tries--) {
            Acceptor own = listenOnOwnAddress(wanted.getPort(), options);
            int port = wanted.getPort() == 0 ? own.localAddress().getPort() : wanted.getPort();
            try {
                InetSocketAddress name = new InetSocketAddress(wanted.getAddress(), port);
                return new Port(own, new PortClaim(id.portSpace, name, id.isIpv6Only, own.localAddress()));
            } catch (Refusal taken) {
                own.close();
                if (tries == 1) {
                    throw taken;
                }
            }
        }
    }

    /** A capture shows the program's own port, unless it has that on another of its addresses too. */
    private Acceptor listenOnOwnAddress(int port, AcceptorOptions options) throws Refusal, RdmaException {
        try {
            return listen(new InetSocketAddress(adapter.address, port), options);
        } catch (Refusal taken) {
            return listen(new InetSocketAddress(adapter.address, 0), options);
        }
    }

    private void onEvent(Event event) {
        if (event instanceof Event.ConnectRequested(ConnectRequest request)) {
            synchronized (adapter) {
                if (!offer(request, false)) {
                    id.cm.routes.retryWithinGrace(isLast -> offer(request, isLast));
                }
            }
        }
    }

    /** Returns false if the ID may yet listen. */
    private boolean offer(ConnectRequest request, boolean isLast) {
        if (id.state == CmId.State.BOUND && !id.isDestroyed && !isLast) {
            return false;
        }
        if (id.isDestroyed || id.state != CmId.State.LISTENING || id.pendingEvents() >= BACKLOG) {
            request.reject(new byte[0]);
        } else {
            id.post(new PendingEvent(
                    RDMA_CM_EVENT_CONNECT_REQUEST,
                    0,
                    event -> CmEvent.setPeer(event, request.peer(), request.attributes()),
                    request));
        }
        return true;
    }

    /** Returns the address that a peer has called, as the program knows it. */
    InetSocketAddress localFor(PeerInfo peer) {
        return adapter.hasOwnAddress ? CmRoutes.withoutWildcard(local) : peer.localAddress();
    }

    /** Only this host reaches a device's own address, so the peer has the address that it has called. */
    InetSocketAddress peerFor(PeerInfo peer) {
        return adapter.hasOwnAddress
                ? new InetSocketAddress(
                        localFor(peer).getAddress(), peer.address().getPort())
                : peer.address();
    }

    void countUndecided(int change) {
        undecided += change;
        closeAcceptorIfUnused();
    }

    void close() {
        if (claim != null) {
            claim.close();
        }
        isClosed = true;
        closeAcceptorIfUnused();
    }

    private void closeAcceptorIfUnused() {
        if (isClosed && undecided == 0) {
            acceptor.close();
        }
    }

    private record Port(Acceptor acceptor, @Nullable PortClaim claim) {}
}
