package dev.verbena.rdmacore;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.QueuePairDriver;
import java.time.Duration;
import java.util.function.Consumer;

/**
 * A peer's connect request or SIDR request. Guarded by the device's lock, except that any thread may ask whether it is
 * pending.
 */
final class NativeConnectRequest implements ConnectRequestDriver {
    private static final Duration LIFETIME = Duration.ofSeconds(10);

    final CmId cmId;
    private final NativeDevice device;
    private final PeerInfo requester;
    private final Consumer<NativeConnectRequest> onDecided;
    private volatile boolean pending = true;

    NativeConnectRequest(NativeDevice device, CmId cmId, CmEvent event, Consumer<NativeConnectRequest> onDecided) {
        this.device = device;
        this.cmId = cmId;
        this.onDecided = onDecided;

        // Without the peer's depths, the most that the adapter could agree to stands in.
        boolean unknown = device.adapter.learnsReadDepthsLate();
        int most = (int) device.info().capabilities().limit(Limit.READ_DEPTH);
        requester = new PeerInfo(
                cmId.local(),
                cmId.peer(),
                event.privateData(),
                unknown ? most : event.responderResources(),
                unknown ? most : event.initiatorDepth());
        // The only events before a decision are those of a peer that has gone.
        cmId.handler = _ -> abandon();
        cmId.onDeviceFailed = _ -> abandon();
        cmId.setDeadline(LIFETIME, () -> rejectWithReason("the application did not answer in time"));
    }

    static Failure lapsed() {
        return new Failure(Reason.CONNECTION_LOST, "the request has lapsed, or the peer gave up connecting");
    }

    /** Returns whether it was still pending. If so, the caller closes the CM ID, or gives it a new deadline. */
    private boolean decide() {
        boolean was = pending;
        pending = false;
        onDecided.accept(this);
        return was;
    }

    private void abandon() {
        decide();
        cmId.close();
    }

    @Override
    public PeerInfo peer() {
        return requester;
    }

    @Override
    public boolean isPending() {
        return pending;
    }

    @Override
    public void accept(QueuePairDriver driver, ConnectParameters parameters) {
        NativeQueuePair queuePair = (NativeQueuePair) driver;
        device.locked(() -> {
            if (queuePair.ended) {
                rejectWithReason("the queue pair has ended");
            } else if (decide()) {
                CmConnection.accept(queuePair, cmId, requester, parameters);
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
                cmId.callAsync(Symbol.RDMA_ACCEPT, new CmId.ConnParams(data, queuePair.number(), false), _ -> {});
                cmId.close();
            }
        });
    }

    @Override
    public void reject(byte[] privateData) {
        device.locked(() -> {
            if (decide()) {
                cmId.reject(privateData);
                cmId.close();
            }
        });
    }

    void rejectWithReason(String reason) {
        reject(reason.getBytes(US_ASCII));
    }
}
