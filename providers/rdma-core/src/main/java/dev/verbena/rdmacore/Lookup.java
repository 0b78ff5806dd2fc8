package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_ESTABLISHED;

import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.Failure;
import java.net.InetSocketAddress;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Asks a peer for the queue pair behind a datagram service. */
final class Lookup implements Identifier.Owner {
    private final InetSocketAddress peer;
    private final Dialling dialling;
    private final Consumer<DatagramService> found;
    private final Consumer<Failure> failed;
    private @Nullable Identifier identifier;

    Lookup(
            NativeDevice device,
            InetSocketAddress peer,
            ConnectParameters parameters,
            Consumer<DatagramService> found,
            Consumer<Failure> failed) {
        this.peer = peer;
        this.found = found;
        this.failed = failed;
        dialling = new Dialling(device, peer, new Identifier.Offer(parameters, 0, false), this::onDeviceGone);
    }

    void start() {
        dialling.start(true, created -> {
            identifier = created;
            created.owner = this;
        });
    }

    @Override
    public void onEvent(CmEvent event) {
        if (event.type() == RDMA_CM_EVENT_ESTABLISHED) {
            finish();
            found.accept(new DatagramService(peer, event.queuePair(), event.queueKey(), event.privateData()));
        } else {
            dialling.onEvent(event);
        }
    }

    @Override
    public void onDeviceGone(Failure failure) {
        finish();
        failed.accept(failure);
    }

    private void finish() {
        dialling.stop();
        if (identifier != null) {
            var _ = identifier.close();
        }
    }
}
