package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.EACCES;
import static dev.verbena.rdmacore.ffi.Constants.EADDRINUSE;
import static dev.verbena.rdmacore.ffi.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_REQUEST;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.RouteResolver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** A listening CM ID, and its connect requests that are not yet accepted or rejected. Guarded by the device's lock. */
final class NativeAcceptor implements AcceptorDriver {
    /** The kernel counts only the requests that the device's thread has not yet taken. */
    private static final int KERNEL_BACKLOG = 1024;

    private final NativeDevice device;
    private final CmId cmId;
    private final InetSocketAddress local;
    private final int backlog;
    private final Consumer<ConnectRequestDriver> requests;
    private final Set<NativeConnectRequest> undecided = new LinkedHashSet<>();

    NativeAcceptor(
            NativeDevice device,
            InetSocketAddress wanted,
            AcceptorOptions options,
            Consumer<ConnectRequestDriver> requests)
            throws CallFailed, RdmaException {
        this.device = device;
        this.requests = requests;
        backlog = options.backlog();
        cmId = CmId.create(device, options.isForDatagrams());
        try (Arena arena = Arena.ofConfined()) {
            device.libraries.check(Symbol.RDMA_BIND_ADDR, cmId.address, SocketAddresses.allocate(arena, wanted));
            device.libraries.check(Symbol.RDMA_LISTEN, cmId.address, KERNEL_BACKLOG);
        } catch (CallFailed e) {
            cmId.close();
            if (e.errno == EADDRINUSE || e.errno == EADDRNOTAVAIL || e.errno == EACCES) {
                throw new RdmaException(
                        Reason.ADDRESS_UNAVAILABLE,
                        "cannot listen on " + Addresses.format(wanted) + ": " + CallFailed.describe(e.errno)
                                + "; use a free port",
                        e);
            }
            throw e;
        }
        local = cmId.local();
        cmId.handler = this::onEvent;
        cmId.onDeviceFailed = _ -> cmId.close();
    }

    private void onEvent(CmEvent event) {
        if (event.type() != RDMA_CM_EVENT_CONNECT_REQUEST) {
            return;
        }
        NativeConnectRequest request = new NativeConnectRequest(
                device, new CmId(device, event.id(), cmId.datagrams), event, undecided::remove);
        if (!RouteResolver.isOn(device.adapter, event.id())) {
            request.rejectWithReason("the listener is on another device");
        } else if (undecided.size() == backlog) {
            request.rejectWithReason("the listener's backlog is full");
        } else {
            undecided.add(request);
            requests.accept(request);
        }
    }

    @Override
    public InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public void close() {
        CmEventChannel.awaitBriefly(device.getLocked(() -> {
            // A request holds the port too.
            List<CmId> all = new ArrayList<>(List.of(cmId));
            for (NativeConnectRequest request : List.copyOf(undecided)) {
                request.rejectWithReason("the listener was closed");
                all.add(request.cmId);
            }
            return CmId.closeAll(all);
        }));
    }
}
