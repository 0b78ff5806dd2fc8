package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.EACCES;
import static dev.verbena.rdmacore.Constants.EADDRINUSE;
import static dev.verbena.rdmacore.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_CONNECT_REQUEST;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** A listening identifier, and its requests that are not yet decided. */
final class NativeAcceptor implements AcceptorDriver, Identifier.Owner {
    /** The kernel counts only the requests that the device's thread has not yet taken. */
    private static final int KERNEL_BACKLOG = 1024;

    private final NativeDevice device;
    private final Identifier identifier;
    private final InetSocketAddress local;
    private final int backlog;
    private final Consumer<ConnectRequestDriver> requests;
    private final Set<NativeRequest> undecided = new LinkedHashSet<>();

    NativeAcceptor(
            NativeDevice device,
            InetSocketAddress wanted,
            AcceptorOptions options,
            Consumer<ConnectRequestDriver> requests)
            throws CallFailed, RdmaException {
        this.device = device;
        this.requests = requests;
        backlog = options.backlog();
        identifier = Identifier.create(device, options.isForDatagrams());
        try (Arena arena = Arena.ofConfined()) {
            device.libraries
                    .call(Symbol.RDMA_BIND_ADDR, identifier.address, SocketAddresses.allocate(arena, wanted))
                    .check();
            device.libraries
                    .call(Symbol.RDMA_LISTEN, identifier.address, KERNEL_BACKLOG)
                    .check();
        } catch (CallFailed e) {
            var _ = identifier.close();
            if (e.errno == EADDRINUSE || e.errno == EADDRNOTAVAIL || e.errno == EACCES) {
                throw new RdmaException(
                        Reason.ADDRESS_UNAVAILABLE,
                        "cannot listen on " + Addresses.format(wanted) + ": " + CallFailed.describe(e.errno)
                                + "; use a free port",
                        e);
            }
            throw e;
        }
        local = identifier.local();
        identifier.owner = this;
    }

    @Override
    public void onEvent(CmEvent event) {
        if (event.type() != RDMA_CM_EVENT_CONNECT_REQUEST) {
            return;
        }
        NativeRequest request = new NativeRequest(
                device, new Identifier(device, event.id(), identifier.datagrams), event, undecided::remove);
        if (!Routes.isOn(device.adapter, event.id())) {
            request.turnAway("the listener is on another device");
        } else if (undecided.size() == backlog) {
            request.turnAway("the listener's backlog is full");
        } else {
            undecided.add(request);
            requests.accept(request);
        }
    }

    @Override
    public void onDeviceGone(Failure failure) {
        var _ = identifier.close();
    }

    @Override
    public InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public void close() {
        CompletableFuture<?> destroyed;
        device.lock.lock();
        try {
            // A request holds the port too.
            destroyed = CompletableFuture.allOf(Stream.concat(
                            List.copyOf(undecided).stream().map(request -> request.refuse("the listener was closed")),
                            Stream.of(identifier.close()))
                    .toArray(CompletableFuture<?>[]::new));
        } finally {
            device.lock.unlock();
        }
        Manager.awaitBriefly(destroyed);
    }
}
