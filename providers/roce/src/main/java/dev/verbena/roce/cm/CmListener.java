package dev.verbena.roce.cm;

import dev.verbena.AcceptorOptions;
import dev.verbena.PeerInfo;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The listener on one service ID, and its backlog of requests that are not yet accepted or rejected. Guarded by the worker's
 * lock, which {@link #close} takes itself.
 */
final class CmListener implements AcceptorDriver {
    /** Whether the application chose the service ID, so that requests have no {@link IpCmHeader}. */
    final boolean rawServiceId;

    private final SoftWorker worker;
    private final InetSocketAddress local;
    private final int backlog;
    private final Consumer<ConnectRequestDriver> requests;
    private final Runnable onClose;
    private final Set<Request> undecided = new LinkedHashSet<>();

    CmListener(
            SoftWorker worker,
            InetSocketAddress local,
            AcceptorOptions options,
            Consumer<ConnectRequestDriver> requests,
            Runnable onClose) {
        this.worker = worker;
        this.local = local;
        this.requests = requests;
        this.onClose = onClose;
        backlog = options.backlog();
        rawServiceId = options.serviceId().isPresent();
    }

    void offer(Request request) {
        if (undecided.size() == backlog) {
            request.rejectInternally("the listener's backlog is full");
        } else {
            undecided.add(request);
            requests.accept(request);
        }
    }

    void forget(Request request) {
        undecided.remove(request);
    }

    @Override
    public InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public void close() {
        worker.locked(() -> {
            onClose.run();
            List.copyOf(undecided).forEach(request -> request.rejectInternally("the listener was closed"));
        });
    }

    /** A REQ or SIDR_REQ that has passed its checks, as it arrived. {@code peer} is where replies go. */
    record Arrival(Mad mad, UdpAddress peer, ConnectionManager.RemoteId key, CmListener listener, PeerInfo requested) {}

    /** An {@link Arrival} that awaits the application's decision. */
    interface Request extends ConnectRequestDriver {
        /** The peer has retransmitted the request. */
        void onDuplicate();

        /** Rejects for a reason of the device's own, such as a full backlog, and counts the request as dropped. */
        void rejectInternally(String reason);
    }
}
