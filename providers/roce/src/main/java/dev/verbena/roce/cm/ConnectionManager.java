package dev.verbena.roce.cm;

import dev.verbena.ConnectParameters;
import dev.verbena.RdmaException;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.rc.RcQueuePair;
import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.Scheduler;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The CM on QP 1, the general services interface (GSI). Sends MADs, and routes each received MAD to its connection, to the
 * listeners, or to the SIDR requester.
 *
 * <p>MADs arrive on the first worker, whose lock guards the listeners, SIDR and the probes. Each {@link CmConnection} lives on
 * its queue pair's worker, so the tables of connections are thread-safe.
 */
public final class ConnectionManager implements RcQueuePair.Connector {
    private static final int MAX_DISCONNECTING = 4096;
    private static final long CLOSE_WAIT_NANOS = 800_000_000;
    /** A bit in the transaction ID of Verbena's REQ: the program has not chosen the retry count. */
    static final long DEFAULT_RETRIES_FLAG = 1L << 31;

    private static final long LOCALLY_ADMINISTERED = 0x02L << 56;

    /** Random, so that a peer does not take this device for an earlier one on the same address. */
    final long caGuid;

    public final ListenerTable listeners;
    public final SidrRequester sidrRequester;
    public final PathMtuProbes probes;

    final PortDevice device;
    private final RandomGenerator random;
    private final Map<Integer, CmConnection> byLocalCommId = new ConcurrentHashMap<>();
    private final Map<RemoteId, CmConnection> byRemoteQp = new ConcurrentHashMap<>();

    /** Connections by the destination address and QPN that an ICMP error quotes. */
    private final Map<Destination, CmConnection> byDestination = new ConcurrentHashMap<>();

    /** Connections whose DREQ is not yet answered. Guarded by this object's monitor. */
    private final SequencedSet<CmConnection> disconnecting = new LinkedHashSet<>();

    private final AtomicInteger transactionCounter;
    private final AtomicInteger psn = new AtomicInteger();
    private volatile @Nullable Thread closer;

    public ConnectionManager(PortDevice device) {
        this.device = device;
        random = device.network().random();
        caGuid = LOCALLY_ADMINISTERED | random.nextLong() >>> Byte.SIZE;
        transactionCounter = new AtomicInteger(random.nextInt());
        listeners = new ListenerTable(this);
        sidrRequester = new SidrRequester(this);
        probes = new PathMtuProbes(device);
    }

    @Override
    public void connect(RcQueuePair qp, InetSocketAddress peer, ConnectParameters parameters) throws RdmaException {
        new ActiveSide(this, qp, device.port.bindTowards(qp.shard, peer.getAddress()), peer.getPort(), parameters)
                .start();
    }

    long newTransactionId() {
        return (long) Mad.VERBENA_MAGIC << Integer.SIZE
                | (transactionCounter.getAndIncrement() & (DEFAULT_RETRIES_FLAG - 1));
    }

    int newPsn() {
        return random.nextInt() & Packet.MASK_24;
    }

    int newId(Set<Integer> taken) {
        int id;
        do {
            id = random.nextInt();
        } while (id == 0 || taken.contains(id));
        return id;
    }

    /** Gives a connection a new local communication ID. */
    synchronized void register(CmConnection connection) {
        connection.localCommId = newId(byLocalCommId.keySet());
        byLocalCommId.put(connection.localCommId, connection);
    }

    /** Binds a remote QP to a connection. If another connection has that QP, ends that one as stale and returns false. */
    boolean claim(CmConnection connection, RemoteId remoteQp) {
        if (endIfStale(remoteQp) || byRemoteQp.putIfAbsent(remoteQp, connection) != null) {
            return false;
        }
        connection.remoteQp = remoteQp;
        byDestination.put(new Destination(connection.peer, remoteQp.number()), connection);
        return true;
    }

    public void onPortUnreachable(UdpAddress peer, int remoteQp, int wirePsn) {
        CmConnection connection = byDestination.get(new Destination(peer, remoteQp));
        if (connection != null) {
            connection.runOnWorker(() -> connection.onPortUnreachable(wirePsn));
        }
    }

    boolean endIfStale(RemoteId remoteQp) {
        CmConnection old = byRemoteQp.remove(remoteQp);
        if (old != null) {
            old.runOnWorker(old::onStale);
        }
        return old != null;
    }

    void onDreqSent(CmConnection connection) {
        byRemoteQp.remove(connection.remoteQp, connection);
        CmConnection oldest;
        synchronized (this) {
            disconnecting.add(connection);
            oldest = disconnecting.size() > MAX_DISCONNECTING ? disconnecting.removeFirst() : null;
        }
        if (oldest != null) {
            oldest.runOnWorker(() -> oldest.finish(null));
        }
    }

    synchronized void forget(CmConnection connection) {
        byLocalCommId.remove(connection.localCommId, connection);
        if (connection.remoteQp != null) {
            byDestination.remove(new Destination(connection.peer, connection.remoteQp.number()), connection);
            byRemoteQp.remove(connection.remoteQp, connection);
        }
        Thread waiting = closer;
        if (disconnecting.remove(connection) && disconnecting.isEmpty() && waiting != null) {
            device.scheduler().unpark(waiting);
        }
    }

    private synchronized boolean isDisconnecting() {
        return !disconnecting.isEmpty();
    }

    /** Waits for the DREPs, so that a lost DREQ has time to be retransmitted. Called without the lock. */
    public void awaitDisconnects() {
        Scheduler scheduler = device.scheduler();
        closer = Thread.currentThread();
        long deadline = scheduler.nanoTime() + CLOSE_WAIT_NANOS;
        device.firstWorker().beginSleep(false);
        while (isDisconnecting()
                && scheduler.nanoTime() - deadline < 0
                && !Thread.currentThread().isInterrupted()) {
            scheduler.park(deadline);
        }
        device.firstWorker().endSleep();
    }

    void send(UdpAddress peer, Mad message) {
        send(device.firstShard(), peer, message);
    }

    void send(PortShard shard, UdpAddress peer, Mad message) {
        if (message.type == Mad.Type.REQ) {
            probes.send(shard, peer, message.transactionId(), CmField.mtuOf(message.get(CmField.REQ_PATH_MTU)));
        }
        shard.packetWriter
                .putBth(BthOpcode.UD_SEND_ONLY, Mad.QPN, psn.getAndIncrement(), Mad.BYTES)
                .putInt(Mad.Q_KEY)
                .putInt(Mad.QPN)
                .put(message.memory(), 0, Mad.BYTES)
                .finish(peer);
        shard.packetWriter.flush();
    }

    /** Returns false if the packet is misaddressed. */
    public boolean deliver(Packet packet, UdpAddress from) {
        if (packet.opcode() != BthOpcode.UD_SEND_ONLY || packet.qKey() != Mad.Q_KEY) {
            return false;
        }
        Mad message = Mad.parse(packet.memory().asSlice(packet.payloadOffset(), packet.payloadLength()));
        if (message == null) {
            device.count(Counter.DROPPED_MALFORMED, 1);
            return true;
        }
        // RoCE replies to the well-known UDP port, whatever the source port was. A Verbena peer sends from the port on
        // which it receives.
        UdpAddress peer = message.isFromVerbena() ? from : from.withPort(device.settings.peerPort());
        if (message.type == Mad.Type.REQ || message.type == Mad.Type.SIDR_REQ) {
            listeners.onRequest(message, peer);
            return true;
        }
        if (message.type == Mad.Type.SIDR_REP) {
            return sidrRequester.onSidrRep(message, from);
        }
        CmConnection connection = byLocalCommId.get(message.get(CmField.REMOTE_COMM_ID));
        if (connection != null && connection.isFromPeer(message, from)) {
            connection.runOnWorker(() -> {
                // An earlier MAD may have changed the connection's IDs meanwhile.
                if (connection.isFromPeer(message, from)) {
                    connection.onMessage(message);
                }
            });
            return true;
        }
        return onUnknownCommId(message, peer);
    }

    private boolean onUnknownCommId(Mad message, UdpAddress peer) {
        switch (message.type) {
            // A retransmitted DREQ: the first DREP may have been lost.
            case DREQ -> send(peer, message.reply(Mad.Type.DREP));
            // A REP echoes this side's transaction ID, which therefore does not show whether the peer is Verbena.
            case REP ->
                send(peer.withPort(device.settings.peerPort()), RejReason.newRej(message, RejReason.INVALID_COMM_ID));
            case RTU -> send(peer, RejReason.newRej(message, RejReason.INVALID_COMM_ID));
            case REJ -> {
                return listeners.onEarlyRej(message, peer);
            }
            default -> {
                return false;
            }
        }
        return true;
    }

    /** Identifies a peer's QP by its QPN, or a peer's request by its communication ID. */
    record RemoteId(InetAddress host, long caGuid, int number) {}

    private record Destination(UdpAddress address, int qpn) {}
}
