package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_ESTABLISHED;

import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.Failure;
import java.net.InetSocketAddress;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A SIDR request: asks a peer for the QPN and Q_Key of a datagram service. Guarded by the device's lock. */
final class SidrLookup implements CmId.EventHandler {
    private final InetSocketAddress peer;
    private final ActiveCmId activeId;
    private final Consumer<DatagramService> found;
    private final Consumer<Failure> failed;
    private @Nullable CmId cmId;

    SidrLookup(
            NativeDevice device,
            InetSocketAddress peer,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {
        this.peer = peer;
        this.found = found;
        this.failed = failed;
        activeId = new ActiveCmId(device, peer, new CmId.ConnParams(parameters, 0, false), this::onDeviceFailed);
    }

    void start() {
        activeId.start(true, created -> {
            cmId = created;
            created.handler = this;
        });
    }

    @Override
    public void onEvent(CmEvent event) {
        if (event.type() == RDMA_CM_EVENT_ESTABLISHED) {
            finish();
            found.accept(new DatagramService(peer, event.queuePair(), event.queueKey(), event.privateData()));
        } else {
            activeId.onEvent(event);
        }
    }

    @Override
    public void onDeviceFailed(Failure failure) {
        finish();
        failed.accept(failure);
    }

    private void finish() {
        activeId.stop();
        if (cmId != null) {
            var _ = cmId.close();
        }
    }
}
