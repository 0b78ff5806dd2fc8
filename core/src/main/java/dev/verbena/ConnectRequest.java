package dev.verbena;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.spi.ConnectRequestDriver;
import java.util.Arrays;
import java.util.function.BooleanSupplier;

/** A peer's request to connect, or its look-up of a datagram service. Decide it once; left alone, it expires within seconds. Thread-safe. */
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

    /**
     * Returns what else the request names, as far as the device tells. The software RoCE device gives {@link Attribute#PEER_QUEUE_PAIR}, {@link
     * Attribute#RETRIES} and {@link Attribute#NOT_READY_RETRIES}.
     */
    public Attributes attributes() {
        return driver.attributes();
    }

    /** Returns what the request came from, as the operating system sees it. */
    public Origin origin() {
        return driver.origin();
    }

    /**
     * Makes sure that the connection is with the socket that {@link #origin} names on this machine, and with no other. Call it
     * after you have looked that socket's owner up, and before you accept.
     *
     * <p>On TCP this checks that the connection still stands, so that its addresses cannot have passed to another. On UDP the
     * device then takes only packets that prove that their sender got the reply.
     *
     * @param isUnchanged on UDP, says whether the same socket still has the port. The device calls it under its lock once the
     *     peer has answered the reply, and fails the connection if not. It must not use the device
     * @return false if the request is no longer pending, or this device or the peer's cannot do it
     */
    public boolean pinOrigin(BooleanSupplier isUnchanged) {
        try (var _ = device.lifecycle.hold()) {
            return !decided && !acceptor.isClosed() && driver.pinOrigin(isUnchanged);
        }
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
        device.guard().checkMayBlock("accept()", "call startAccept() instead");
        startAccept(queuePair, parameters);
        return queuePair.stateMachine.awaitConnected("accept " + peer());
    }

    /** Starts to {@link #accept}. {@link Event.Connected} or {@link Event.ConnectFailed} follows by the deadline. */
    public void startAccept(QueuePair queuePair, ConnectParameters parameters) {
        if (acceptor.forDatagrams) {
            throw new IllegalStateException(this + " looks up a datagram service; call answer()");
        }
        parameters.check(device.capabilities(), Limit.ACCEPT_PRIVATE_DATA);
        try (var _ = device.lifecycle.hold()) {
            requireUndecided();
            queuePair.beginConnecting(device);
            decided = true;
            driver.accept(queuePair.driver, parameters);
        }
    }

    /**
     * Answers a look-up with a datagram queue pair that is ready to receive. One queue pair may serve any number of peers.
     *
     * @param privateData up to {@link Limit#ANSWER_PRIVATE_DATA} bytes
     * @see DatagramService#STANDARD_QUEUE_KEY
     */
    public void answer(QueuePair queuePair, byte[] privateData) {
        if (!acceptor.forDatagrams) {
            throw new IllegalStateException(this + " asks to connect; call accept()");
        }
        device.capabilities()
                .requireWithin(Limit.ANSWER_PRIVATE_DATA, privateData.length, "send the rest as a datagram");
        try (var _ = device.lifecycle.hold()) {
            requireUndecided();
            queuePair.requireOpenOn(device);
            QueuePairState state = queuePair.state();
            if (queuePair.type() != QueuePairType.DATAGRAM
                    || (state != QueuePairState.READY_TO_RECEIVE && state != QueuePairState.READY_TO_SEND)) {
                throw new IllegalStateException("a look-up needs a DATAGRAM queue pair that is ready to receive, and "
                        + queuePair + " is " + queuePair.type() + ", in state " + state);
            }
            decided = true;
            driver.answer(queuePair.driver, privateData.clone());
        }
    }

    /** Rejects with a reason, which the peer finds in its error message if it is printable ASCII. It is cut to what fits. */
    public void reject(String reason) {
        byte[] text = reason.getBytes(UTF_8);
        reject(Arrays.copyOf(
                text, (int) Math.min(text.length, device.capabilities().limit(limitOfRejection()))));
    }

    private Limit limitOfRejection() {
        return acceptor.forDatagrams ? Limit.ANSWER_PRIVATE_DATA : Limit.REJECT_PRIVATE_DATA;
    }

    /** Rejects with up to {@link Limit#REJECT_PRIVATE_DATA} bytes, which become the peer's {@link Failure#privateData}. */
    public void reject(byte[] privateData) {
        device.capabilities().requireWithin(limitOfRejection(), privateData.length, "give a shorter reason");
        try (var _ = device.lifecycle.hold()) {
            requireUndecided();
            decided = true;
            if (!acceptor.isClosed()) {
                driver.reject(privateData.clone());
            }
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
