package dev.verbena.roce;

import dev.verbena.soft.Counter;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.Scheduler;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The connection manager behind queue pair 1: sends its messages, and finds the connection that each reply is for. */
final class Manager {
    private static final int MAX_PARTING = 4096;
    private static final long CLOSE_WAIT_NANOS = 800_000_000;
    /** In the transaction ID of Verbena's REQ: the program has not chosen the retry count. */
    static final long DEFAULT_RETRIES = 1L << 31;

    private static final long LOCALLY_ADMINISTERED = 0x02L << 56;

    /** New each time, so that a peer does not take this device for the one that had its address before. */
    final long guid;

    final Services services;
    final Lookups lookups;
    final PathMtuProbes probes;

    private final RoceDevice device;
    private final RandomGenerator random;
    private final Map<Integer, Association> byId = new HashMap<>();
    private final Map<Key, Association> byPeerQueuePair = new HashMap<>();

    /** The same by what an ICMP error quotes. */
    private final Map<Destination, Association> byDestination = new HashMap<>();

    /** Those whose DREQ is not yet answered. */
    private final Set<Association> parting = new LinkedHashSet<>();

    private volatile boolean allParted = true;
    private volatile @Nullable Thread closer;
    private int transactions;
    private int psn;

    Manager(RoceDevice device) {
        this.device = device;
        random = device.network().random();
        guid = LOCALLY_ADMINISTERED | random.nextLong() >>> Byte.SIZE;
        transactions = random.nextInt();
        services = new Services(device);
        lookups = new Lookups(device);
        probes = new PathMtuProbes(device);
    }

    long newTransaction() {
        return (long) Mad.MARK << Integer.SIZE | (transactions++ & (DEFAULT_RETRIES - 1));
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

    /** Gives an association a new communication ID. */
    void register(Association association) {
        association.id = newId(byId.keySet());
        byId.put(association.id, association);
    }

    /** Ties a peer's queue pair to an association. Returns false, and ends the other, if it is tied to another. */
    boolean claim(Association association, Key peerQueuePair) {
        if (endIfStale(peerQueuePair)) {
            return false;
        }
        association.peerQueuePair = peerQueuePair;
        byPeerQueuePair.put(peerQueuePair, association);
        byDestination.put(new Destination(association.peer, peerQueuePair.number()), association);
        return true;
    }

    void onPortUnreachable(UdpAddress peer, int peerQueuePair, int wirePsn) {
        Association association = byDestination.get(new Destination(peer, peerQueuePair));
        if (association != null && association.queuePair != null) {
            association.queuePair.onPortUnreachable(wirePsn);
        }
    }

    boolean endIfStale(Key peerQueuePair) {
        Association old = byPeerQueuePair.get(peerQueuePair);
        if (old != null) {
            old.onStale();
        }
        return old != null;
    }

    void onParting(Association association) {
        byPeerQueuePair.remove(association.peerQueuePair, association);
        if (parting.size() == MAX_PARTING) {
            parting.iterator().next().finish(null);
        }
        parting.add(association);
        allParted = false;
    }

    void forget(Association association) {
        byId.remove(association.id, association);
        if (association.peerQueuePair != null) {
            byDestination.remove(new Destination(association.peer, association.peerQueuePair.number()), association);
        }
        byPeerQueuePair.remove(association.peerQueuePair, association);
        if (parting.remove(association) && parting.isEmpty()) {
            allParted = true;
            Thread waiting = closer;
            if (waiting != null) {
                device.scheduler().unpark(waiting);
            }
        }
    }

    /** Gives a lost DREQ the time to be sent again. Called without the lock. */
    void awaitPartings() {
        Scheduler scheduler = device.scheduler();
        closer = Thread.currentThread();
        long deadline = scheduler.nanoTime() + CLOSE_WAIT_NANOS;
        device.beginSleep();
        while (!allParted
                && scheduler.nanoTime() - deadline < 0
                && !Thread.currentThread().isInterrupted()) {
            scheduler.park(deadline);
        }
        device.endSleep();
    }

    void send(UdpAddress peer, Mad message) {
        if (message.type == Mad.Type.REQ) {
            probes.send(peer, message.transaction(), Field.mtuOf(message.get(Field.REQ_MTU)));
        }
        device.emitter
                .start(Operation.DATAGRAM, Mad.QUEUE_PAIR, psn++, Mad.BYTES)
                .putInt(Mad.QUEUE_KEY)
                .putInt(Mad.QUEUE_PAIR)
                .put(message.memory(), 0, Mad.BYTES)
                .finish(peer);
        device.emitter.flush();
    }

    /** Returns false if the packet is misaddressed. */
    boolean deliver(Packet packet, UdpAddress from) {
        if (packet.operation() != Operation.DATAGRAM || packet.queueKey() != Mad.QUEUE_KEY) {
            return false;
        }
        Mad message = Mad.parse(packet.memory().asSlice(packet.payloadOffset(), packet.payloadLength()));
        if (message == null) {
            device.count(Counter.DROPPED_MALFORMED, 1);
            return true;
        }
        // RoCE answers to the well-known port, whichever port a packet came from. Verbena sends from the one that it is
        // on.
        UdpAddress peer = message.isFromVerbena() ? from : from.withPort(device.settings.peerPort());
        if (message.type == Mad.Type.REQ || message.type == Mad.Type.SIDR_REQ) {
            services.onRequest(message, peer);
            return true;
        }
        if (message.type == Mad.Type.SIDR_REP) {
            return lookups.onReply(message, from);
        }
        Association association = byId.get(message.get(Field.RECEIVER_ID));
        if (association != null && association.isFromPeer(message, from)) {
            association.onMessage(message);
            return true;
        }
        return onStray(message, peer);
    }

    private boolean onStray(Mad message, UdpAddress peer) {
        switch (message.type) {
            // The DREP may have been lost.
            case DREQ -> send(peer, message.reply(Mad.Type.DREP));
            // The transaction ID of a REP is our own, and says nothing of the peer.
            case REP ->
                send(peer.withPort(device.settings.peerPort()), Rejection.of(message, Rejection.UNKNOWN_COMMUNICATION));
            case RTU -> send(peer, Rejection.of(message, Rejection.UNKNOWN_COMMUNICATION));
            case REJ -> {
                return services.onWithdrawn(message, peer);
            }
            default -> {
                return false;
            }
        }
        return true;
    }

    /** Something of a peer's: a queue pair or a request, by its number there. */
    record Key(InetAddress host, long guid, int number) {}

    private record Destination(UdpAddress address, int queuePair) {}
}
