package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.ffi.Constants.ECONNREFUSED;
import static dev.verbena.rdmacore.ffi.Constants.EHOSTUNREACH;
import static dev.verbena.rdmacore.ffi.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.ffi.Constants.ENODEV;
import static dev.verbena.rdmacore.ffi.Constants.ETIMEDOUT;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ADDR_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ADDR_RESOLVED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_DISCONNECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_REJECTED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ROUTE_ERROR;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ROUTE_RESOLVED;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_UNREACHABLE;
import static java.util.Objects.requireNonNull;

import dev.verbena.DatagramService;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.ResolveTimeouts;
import dev.verbena.rdmacore.adapter.RouteResolver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import dev.verbena.rdmacore.ffi.Symbol;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The steps that an active connection and a SIDR look-up share: {@code rdma_resolve_addr}, {@code rdma_resolve_route}
 * and {@code rdma_connect}, under one deadline. Guarded by the device's lock.
 */
final class ActiveCmId {
    /** The reasons of an InfiniBand REJ, and the status of a SIDR REP. */
    private static final int NO_LISTENER = 8;

    private static final int NO_DATAGRAM_LISTENER = 1;

    private final NativeDevice device;
    private final InetSocketAddress peer;
    private final CmId.ConnParams connParams;
    private final Consumer<Failure> failed;
    private final int millis;
    private final ResolveTimeouts timeouts;
    private @Nullable CmId cmId;

    ActiveCmId(NativeDevice device, InetSocketAddress peer, CmId.ConnParams connParams, Consumer<Failure> failed) {
        this.device = device;
        this.peer = peer;
        this.connParams = connParams;
        this.failed = failed;
        millis = Math.clamp(connParams.parameters().timeout().toMillis(), 1, Integer.MAX_VALUE);
        timeouts = new ResolveTimeouts(millis);
    }

    /** Sends a SIDR request, which asks the peer for the QPN and Q_Key of a datagram service. */
    void lookUp(Consumer<DatagramService> found) {
        start(true, id -> {
            id.onDeviceFailed = this::fail;
            id.handler = event -> {
                if (event.type() == RDMA_CM_EVENT_ESTABLISHED) {
                    id.close();
                    found.accept(new DatagramService(peer, event.queuePair(), event.queueKey(), event.privateData()));
                } else {
                    onEvent(event);
                }
            };
        });
    }

    /** {@code adopt} receives the new CM ID before its first event. */
    void start(boolean datagrams, Consumer<CmId> adopt) {
        try (Arena arena = Arena.ofConfined()) {
            device.asyncEvents.requireAlive();
            long from = SocketAddresses.allocate(
                    arena, new InetSocketAddress(device.routes.sourceFor(peer.getAddress()), 0));
            CmId created = CmId.create(device, datagrams);
            cmId = created;
            adopt.accept(created);
            created.setDeadline(connParams.parameters().timeout(), () -> fail(noAnswer()));
            resolveAddress(created, from);
        } catch (RdmaException e) {
            fail(e.failure());
        } catch (CallFailed e) {
            fail(explain(e.errno));
        }
    }

    /** Is repeated after each timeout, until the deadline. {@code from} is 0 once the CM ID is bound. */
    private void resolveAddress(CmId id, long from) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long to = SocketAddresses.allocate(arena, peer);
            device.libraries.check(Symbol.RDMA_RESOLVE_ADDR, id.address, from, to, timeouts.next());
        }
    }

    /** Handles every event except the peer's acceptance, which the caller handles. */
    void onEvent(CmEvent event) {
        CmId id = requireNonNull(cmId);
        try {
            switch (event.type()) {
                case RDMA_CM_EVENT_ADDR_RESOLVED -> {
                    if (RouteResolver.isOn(device.adapter, id.address)) {
                        device.libraries.check(Symbol.RDMA_RESOLVE_ROUTE, id.address, millis);
                    } else {
                        fail(new Failure(Reason.NO_ROUTE, "the route leads through another device; open that one"));
                    }
                }
                case RDMA_CM_EVENT_ADDR_ERROR -> {
                    if (event.status() == -ETIMEDOUT) {
                        resolveAddress(id, 0);
                    } else {
                        fail(explain(Math.abs(event.status())));
                    }
                }
                case RDMA_CM_EVENT_ROUTE_RESOLVED ->
                    id.callAsync(Symbol.RDMA_CONNECT, connParams, e -> fail(explain(e.errno)));
                case RDMA_CM_EVENT_REJECTED -> fail(rejection(event));
                case RDMA_CM_EVENT_UNREACHABLE -> {
                    boolean answered = id.datagrams && event.status() > 0;
                    fail(
                            !answered
                                    ? noAnswer()
                                    : event.status() == NO_DATAGRAM_LISTENER
                                            ? explain(ECONNREFUSED)
                                            : Failure.rejected(event.privateData()));
                }
                case RDMA_CM_EVENT_ROUTE_ERROR, RDMA_CM_EVENT_CONNECT_ERROR, RDMA_CM_EVENT_DISCONNECTED ->
                    fail(explain(Math.abs(event.status())));
                default -> {}
            }
        } catch (CallFailed e) {
            fail(explain(e.errno));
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
            case ETIMEDOUT, EHOSTUNREACH -> noAnswer();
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

    private Failure noAnswer() {
        return new Failure(
                Reason.UNREACHABLE,
                "the peer did not answer; check that it is up, has RDMA, and is on the same fabric");
    }

    /** A connection closes its CM ID itself, once its queue pair has stopped. */
    private void fail(Failure failure) {
        if (cmId != null && cmId.datagrams) {
            cmId.close();
        }
        failed.accept(failure);
    }
}
