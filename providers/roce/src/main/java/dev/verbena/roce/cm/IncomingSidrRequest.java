package dev.verbena.roce.cm;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.ConnectParameters;
import dev.verbena.PeerInfo;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.ud.UdQueuePair;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Timer;
import dev.verbena.spi.QueuePairDriver;

/**
 * A peer's SIDR_REQ, held until the application names a UD queue pair or rejects it. The application may call from any thread:
 * {@link #answer} and {@link #reject} take the worker's lock, and {@link #isPending} needs none.
 */
final class IncomingSidrRequest implements CmListener.Request {
    static final int STATUS_SUCCESS = 0;
    static final int STATUS_UNSUPPORTED = 1;
    static final int STATUS_REJECT = 2;

    private final PortDevice device;
    private final ConnectionManager manager;
    private final CmListener.Arrival arrival;
    private final Timer expiry;
    private volatile boolean pending = true;

    IncomingSidrRequest(ConnectionManager manager, CmListener.Arrival arrival) {
        this.manager = manager;
        this.arrival = arrival;
        device = manager.device;
        expiry = device.firstWorker().newTimer(() -> rejectInternally("the application did not answer in time"));
        expiry.start(device.settings.handshakeLimit());
    }

    static Mad sidrRep(Mad sidrReq, int status) {
        return new Mad(Mad.Type.SIDR_REP, sidrReq.transactionId())
                .set(CmField.LOCAL_COMM_ID, sidrReq.get(CmField.LOCAL_COMM_ID))
                .set(CmField.SIDR_REP_STATUS, status)
                .set(CmField.SIDR_REP_SERVICE_ID, sidrReq.getLong(CmField.SERVICE_ID));
    }

    @Override
    public PeerInfo peer() {
        return arrival.requested();
    }

    @Override
    public boolean isPending() {
        return pending;
    }

    @Override
    public void answer(QueuePairDriver queuePair, byte[] privateData) {
        device.firstWorker()
                .locked(() -> send(sidrRep(arrival.mad(), STATUS_SUCCESS)
                        .set(CmField.SIDR_REP_QPN, queuePair.number())
                        .set(CmField.SIDR_REP_Q_KEY, ((UdQueuePair) queuePair).qKey())
                        .setPrivateData(privateData)));
    }

    @Override
    public void reject(byte[] privateData) {
        device.firstWorker()
                .locked(() -> send(sidrRep(arrival.mad(), STATUS_REJECT).setPrivateData(privateData)));
    }

    @Override
    public void rejectInternally(String reason) {
        device.count(Counter.DROPPED_REQUESTS, 1);
        reject(reason.getBytes(US_ASCII));
    }

    private void send(Mad sidrRep) {
        if (pending) {
            pending = false;
            expiry.cancel();
            arrival.listener().forget(this);
            manager.send(arrival.peer(), sidrRep);
            manager.listeners.onDone(arrival.key(), sidrRep);
        }
    }

    @Override
    public void onDuplicate() {
        // SIDR has no MRA.
    }

    @Override
    public void accept(QueuePairDriver queuePair, ConnectParameters parameters) {
        throw new AssertionError("the core only answers a look-up");
    }
}
