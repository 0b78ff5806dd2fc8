package dev.verbena;

import dev.verbena.internal.Checks;
import java.net.InetSocketAddress;

/**
 * Connects queue pairs by IP address, as librdmacm does. Thread-safe.
 *
 * <p>Each step has a blocking form, and a form that returns at once and reports to the queue pair's {@link EventQueue}.
 */
public final class ConnectionManager {
    private final Device device;

    ConnectionManager(Device device) {
        this.device = device;
    }

    /**
     * Finds the local address from which this device reaches a peer. Sends nothing to it.
     *
     * @throws RdmaException with {@link Reason#NO_ROUTE} if there is none
     */
    public Route resolve(InetSocketAddress peer) throws RdmaException {
        device.requireOpen();
        return new Route(device.info(), device.driver.resolve(Checks.resolved(peer)), peer);
    }

    /** Listens with the {@linkplain AcceptorOptions#defaults default options}. */
    public Acceptor listen(InetSocketAddress local) throws RdmaException {
        return listen(local, AcceptorOptions.defaults());
    }

    /**
     * Listens for requests to connect. Port 0 picks a free port.
     *
     * @throws RdmaException with {@link Reason#ADDRESS_UNAVAILABLE} if the address is taken, or is not this machine's
     */
    public Acceptor listen(InetSocketAddress local, AcceptorOptions options) throws RdmaException {
        Checks.resolved(local);
        if (options.serviceId().isPresent()) {
            device.capabilities().require(Feature.SERVICE_IDS);
        }
        if (options.plainStreams().isPresent()) {
            device.capabilities().require(Feature.PLAIN_STREAMS);
        }
        if (options.isForDatagrams()) {
            device.capabilities().require(Feature.DATAGRAMS);
        }
        if (options.events != null) {
            options.events.requireOn(device);
        }
        return device.create(() -> new Acceptor(device, local, options));
    }

    /**
     * Connects a queue pair that is in {@link QueuePairState#INIT}, with its receives posted.
     *
     * @throws RdmaException by the deadline: {@link Reason#NO_ROUTE}, {@link Reason#REFUSED} if nothing listens, {@link
     *     Reason#REJECTED}, or {@link Reason#UNREACHABLE} if the peer stays silent
     */
    public PeerInfo connect(QueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters)
            throws RdmaException {
        device.guard().checkMayBlock("connect()", "call startConnect() instead, or connect on another thread");
        startConnect(queuePair, Checks.resolved(peer), parameters);
        return queuePair.stateMachine.awaitConnected("connect to " + Addresses.format(peer));
    }

    /** Starts to {@link #connect}. {@link Event.Connected} or {@link Event.ConnectFailed} follows by the deadline. */
    public void startConnect(QueuePair queuePair, InetSocketAddress peer, ConnectParameters parameters) {
        requireResolved(peer);
        parameters.check(
                device.capabilities(),
                parameters.serviceId().isPresent() ? Limit.SERVICE_ID_PRIVATE_DATA : Limit.CONNECT_PRIVATE_DATA);
        try (var _ = device.lifecycle.hold()) {
            queuePair.beginConnecting(device);
            queuePair.driver.connect(peer, parameters);
        }
    }

    /**
     * Asks a peer which queue pair takes the datagrams for a port or service ID. Of the parameters, the private data, the
     * timeout and the service ID count. Needs {@link Feature#DATAGRAMS}.
     *
     * @throws RdmaException as {@link #connect} does
     */
    public DatagramService lookUp(InetSocketAddress peer, ConnectParameters parameters) throws RdmaException {
        device.guard().checkMayBlock("lookUp()", "call startLookUp() instead");
        EventQueue answers = device.createEventQueue();
        startLookUp(Checks.resolved(peer), parameters, answers);
        // The provider keeps the deadline.
        Event answer = answers.next(WaitStrategy.FOREVER).orElseThrow();
        if (answer instanceof Event.LookUpFailed failed) {
            throw new RdmaException("look up " + Addresses.format(peer), failed.failure());
        }
        return ((Event.ServiceFound) answer).service();
    }

    /** Starts to {@link #lookUp}. {@link Event.ServiceFound} or {@link Event.LookUpFailed} follows by the deadline. */
    public void startLookUp(InetSocketAddress peer, ConnectParameters parameters, EventQueue events) {
        requireResolved(peer);
        device.capabilities().require(Feature.DATAGRAMS);
        parameters.check(device.capabilities(), Limit.LOOK_UP_PRIVATE_DATA);
        events.requireOn(device);
        try (var _ = device.lifecycle.hold()) {
            device.requireOpen();
            device.driver.lookUp(
                    peer,
                    parameters,
                    service -> events.add(new Event.ServiceFound(service)),
                    failure -> events.add(new Event.LookUpFailed(peer, failure)));
        }
    }

    private static void requireResolved(InetSocketAddress peer) {
        if (peer.isUnresolved()) {
            throw new IllegalArgumentException("the name '" + peer.getHostString() + "' is not resolved");
        }
    }
}
