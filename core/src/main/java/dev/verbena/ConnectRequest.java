package dev.verbena;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.spi.ConnectRequestDriver;

/** A peer's request to connect. Accept or reject it once; left alone, it expires within seconds. Thread-safe. */
public final class ConnectRequest {
    private final Acceptor acceptor;
    private final Device device;
    private final ConnectRequestDriver driver;
    private volatile boolean decided;

    ConnectRequest(Acceptor acceptor, ConnectRequestDriver driver) {
        this.acceptor = acceptor;
        this.device = acceptor.device;
        this.driver = driver;
    }

    public Acceptor acceptor() {
        return acceptor;
    }

    /** Returns who asks, with its private data and the Read depths that it offers. */
    public PeerInfo peer() {
        return driver.peer();
    }

    /** Returns false once the request is decided, has expired, or the peer has gone. */
    public boolean isPending() {
        return !decided && driver.isPending();
    }

    /**
     * Accepts on a queue pair that is in {@link QueuePairState#INIT}, with its receives posted, and waits until it is
     * connected.
     *
     * @throws RdmaException if the peer has gone, or does not finish by the deadline
     */
    public PeerInfo accept(QueuePair queuePair, ConnectParameters parameters) throws RdmaException {
        device.guard().blocking("accept()", "call startAccept() instead");
        startAccept(queuePair, parameters);
        return queuePair.lifecycle.awaitConnected("accept " + peer());
    }

    /** Starts to {@link #accept}. {@link Event.Connected} or {@link Event.ConnectFailed} follows by the deadline. */
    public void startAccept(QueuePair queuePair, ConnectParameters parameters) {
        parameters.check(device.capabilities(), Limit.ACCEPT_PRIVATE_DATA);
        device.lifecycle.lock();
        try {
            requireUndecided();
            queuePair.beginConnecting(device);
            decided = true;
            driver.accept(queuePair.driver, parameters);
        } finally {
            device.lifecycle.unlock();
        }
    }

    /** Rejects with a reason, which the peer finds in its error message if it is printable ASCII. */
    public void reject(String reason) {
        reject(reason.getBytes(UTF_8));
    }

    /** Rejects with up to {@link Limit#REJECT_PRIVATE_DATA} bytes, which become the peer's {@link Failure#privateData}. */
    public void reject(byte[] privateData) {
        device.capabilities().requireWithin(Limit.REJECT_PRIVATE_DATA, privateData.length, "give a shorter reason");
        device.lifecycle.lock();
        try {
            requireUndecided();
            decided = true;
            if (!acceptor.isClosed()) {
                driver.reject(privateData.clone());
            }
        } finally {
            device.lifecycle.unlock();
        }
    }

    private void requireUndecided() {
        if (decided) {
            throw new IllegalStateException(this + " was already accepted or rejected");
        }
    }

    @Override
    public String toString() {
        return "the request from " + peer();
    }
}
