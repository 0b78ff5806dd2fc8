package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.Constants.ECONNREFUSED;
import static dev.verbena.rdmacore.Constants.EHOSTUNREACH;
import static dev.verbena.rdmacore.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.Constants.ENODEV;
import static dev.verbena.rdmacore.Constants.ETIMEDOUT;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ADDR_ERROR;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ADDR_RESOLVED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_CONNECT_ERROR;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_REJECTED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ROUTE_ERROR;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ROUTE_RESOLVED;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_UNREACHABLE;
import static java.util.Objects.requireNonNull;

import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The steps that connecting and looking up share: resolve the address and the route, and send the request, by a deadline. */
final class Dialling {
    /** The reasons of an InfiniBand REJ, and the status of a SIDR REP. */
    private static final int NO_LISTENER = 8;

    private static final int NO_DATAGRAM_LISTENER = 1;

    private final NativeDevice device;
    private final InetSocketAddress peer;
    private final Identifier.Offer offer;
    private final Consumer<Failure> failed;
    private final int millis;
    private final AddressWaits waits;
    private @Nullable Identifier identifier;
    private Runnable cancelDeadline = () -> {};

    Dialling(NativeDevice device, InetSocketAddress peer, Identifier.Offer offer, Consumer<Failure> failed) {
        this.device = device;
        this.peer = peer;
        this.offer = offer;
        this.failed = failed;
        millis = Math.clamp(offer.parameters().timeout().toMillis(), 1, Integer.MAX_VALUE);
        waits = new AddressWaits(millis);
    }

    /** {@code adopt} is given the identifier before anything can happen to it, and closes it in the end. */
    void start(boolean datagrams, Consumer<Identifier> adopt) {
        try (Arena arena = Arena.ofConfined()) {
            device.notices.requireAlive();
            long from = SocketAddresses.allocate(
                    arena, new InetSocketAddress(device.routes.sourceFor(peer.getAddress()), 0));
            Identifier created = Identifier.create(device, datagrams);
            identifier = created;
            adopt.accept(created);
            cancelDeadline = device.loop.schedule(offer.parameters().timeout(), () -> failed.accept(silence()));
            resolveAddress(created, from);
        } catch (RdmaException e) {
            failed.accept(e.failure());
        } catch (CallFailed e) {
            failed.accept(explain(e.errno));
        }
    }

    /** Is repeated after each timeout, until the deadline. {@code from} is 0 once the identifier is bound. */
    private void resolveAddress(Identifier id, long from) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long to = SocketAddresses.allocate(arena, peer);
            device.libraries
                    .call(Symbol.RDMA_RESOLVE_ADDR, id.address, from, to, waits.next())
                    .check();
        }
    }

    /** Takes any event but the peer's consent. */
    void onEvent(CmEvent event) {
        Identifier id = requireNonNull(identifier);
        try {
            switch (event.type()) {
                case RDMA_CM_EVENT_ADDR_RESOLVED -> {
                    if (Routes.isOn(device.adapter, id.address)) {
                        device.libraries
                                .call(Symbol.RDMA_RESOLVE_ROUTE, id.address, millis)
                                .check();
                    } else {
                        failed.accept(
                                new Failure(Reason.NO_ROUTE, "the route leads through another device; open that one"));
                    }
                }
                case RDMA_CM_EVENT_ADDR_ERROR -> {
                    if (event.status() == -ETIMEDOUT) {
                        resolveAddress(id, 0);
                    } else {
                        failed.accept(explain(Math.abs(event.status())));
                    }
                }
                case RDMA_CM_EVENT_ROUTE_RESOLVED ->
                    id.later(Symbol.RDMA_CONNECT, offer, e -> failed.accept(explain(e.errno)));
                case RDMA_CM_EVENT_REJECTED -> failed.accept(rejection(event));
                case RDMA_CM_EVENT_UNREACHABLE -> {
                    boolean answered = id.datagrams && event.status() > 0;
                    failed.accept(
                            !answered
                                    ? silence()
                                    : event.status() == NO_DATAGRAM_LISTENER
                                            ? explain(ECONNREFUSED)
                                            : Failure.rejected(event.privateData()));
                }
                case RDMA_CM_EVENT_ROUTE_ERROR, RDMA_CM_EVENT_CONNECT_ERROR, RDMA_CM_EVENT_DISCONNECTED ->
                    failed.accept(explain(Math.abs(event.status())));
                default -> {}
            }
        } catch (CallFailed e) {
            failed.accept(explain(e.errno));
        }
    }

    private Failure rejection(CmEvent event) {
        // iWARP has only error numbers. A closed port and a rejection without data can look alike there.
        boolean closedPort =
                event.status() == NO_LISTENER || (event.status() == -ECONNREFUSED && event.privateData().length == 0);
        return closedPort ? explain(ECONNREFUSED) : Failure.rejected(event.privateData());
    }

    private Failure explain(int errno) {
        return switch (errno) {
            case ECONNREFUSED ->
                new Failure(
                        Reason.REFUSED,
                        "nothing listens there; check the port, and that the server runs on the same kind of fabric");
            case ETIMEDOUT, EHOSTUNREACH -> silence();
            case ENODEV, EADDRNOTAVAIL, ENETUNREACH ->
                new Failure(
                        Reason.NO_ROUTE,
                        "no route leads there through " + device.info().name() + " (" + CallFailed.describe(errno)
                                + ")");
            default ->
                new Failure(
                        CallFailed.isOutOfResources(errno) ? Reason.OUT_OF_RESOURCES : Reason.CONNECTION_LOST,
                        "connecting failed: " + CallFailed.describe(errno));
        };
    }

    private Failure silence() {
        return new Failure(
                Reason.UNREACHABLE,
                "the peer did not answer; check that it is up, has RDMA, and is on the same fabric");
    }

    void stop() {
        cancelDeadline.run();
    }
}
