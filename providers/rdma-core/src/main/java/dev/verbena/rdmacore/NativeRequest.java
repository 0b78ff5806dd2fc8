package dev.verbena.rdmacore;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.QueuePairDriver;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A peer's request to connect, or its look-up. */
final class NativeRequest implements ConnectRequestDriver, Identifier.Owner {
    private static final Duration LIFETIME = Duration.ofSeconds(10);

    private final NativeDevice device;
    private final Identifier identifier;
    private final PeerInfo asking;
    private final Consumer<NativeRequest> onDecided;
    private final Runnable cancelExpiry;
    private volatile boolean pending = true;

    NativeRequest(NativeDevice device, Identifier identifier, CmEvent event, Consumer<NativeRequest> onDecided) {
        this.device = device;
        this.identifier = identifier;
        this.onDecided = onDecided;

        // Without the peer's depths, the most that the adapter could agree to stands in.
        boolean unknown = device.adapter.learnsReadDepthsLate();
        int most = (int) device.info().capabilities().limit(Limit.READ_DEPTH);
        asking = new PeerInfo(
                identifier.local(),
                identifier.peer(),
                event.privateData(),
                unknown ? most : event.responderResources(),
                unknown ? most : event.initiatorDepth());
        identifier.owner = this;
        cancelExpiry = device.loop.schedule(LIFETIME, () -> turnAway("the application did not answer in time"));
    }

    static Failure lapsed() {
        return new Failure(Reason.CONNECTION_LOST, "the request has lapsed, or the peer gave up connecting");
    }

    /** Returns whether it was still pending. */
    private boolean decide() {
        boolean was = pending;
        pending = false;
        cancelExpiry.run();
        onDecided.accept(this);
        return was;
    }

    /** The only events before a decision are those of a peer that has gone. */
    @Override
    public void onEvent(CmEvent event) {
        onDeviceGone(lapsed());
    }

    @Override
    public void onDeviceGone(Failure failure) {
        decide();
        var _ = identifier.close();
    }

    @Override
    public PeerInfo peer() {
        return asking;
    }

    @Override
    public boolean isPending() {
        return pending;
    }

    @Override
    public void accept(QueuePairDriver driver, ConnectParameters parameters) {
        NativeQueuePair queuePair = (NativeQueuePair) driver;
        device.locked(() -> {
            if (queuePair.hasEnded()) {
                turnAway("the queue pair has ended");
            } else if (decide()) {
                new Accepter(queuePair, asking, parameters).start(identifier);
            } else {
                queuePair.end(lapsed());
            }
        });
    }

    /** The kernel answers with the standard Q_Key, whatever the queue pair has. */
    @Override
    public void answer(QueuePairDriver queuePair, byte[] privateData) {
        device.locked(() -> {
            if (decide()) {
                ConnectParameters data = ConnectParameters.defaults().withPrivateData(privateData);
                identifier.later(Symbol.RDMA_ACCEPT, new Identifier.Offer(data, queuePair.number(), false), _ -> {});
                var _ = identifier.close();
            }
        });
    }

    @Override
    public void reject(byte[] privateData) {
        device.locked(() -> {
            if (decide()) {
                identifier.reject(privateData);
                var _ = identifier.close();
            }
        });
    }

    void turnAway(String reason) {
        reject(reason.getBytes(US_ASCII));
    }

    /** Turns it away, and returns when it is gone. */
    CompletableFuture<?> refuse(String reason) {
        turnAway(reason);
        return identifier.close();
    }
}
