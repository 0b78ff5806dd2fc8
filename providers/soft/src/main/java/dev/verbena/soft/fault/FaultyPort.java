package dev.verbena.soft.fault;

import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.Outgoing;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.soft.net.WrappedPort;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A port whose outgoing datagrams meet faults. Those that meet none leave with their batch, and are not copied. */
final class FaultyPort extends WrappedPort {
    private static final int BUFFER_BYTES = 8192;

    private final FaultyNetwork network;

    private final long number;
    private final Outgoing late = new Outgoing(Arena.ofAuto().allocate(BUFFER_BYTES), (_, _, _, _, _) -> {});
    private final Set<InetAddress> resets = new LinkedHashSet<>();

    /** The newest is that of {@link #plan}. The others still hold datagrams from earlier faults. */
    private final ArrayDeque<PacketFaults<UdpAddress>> links = new ArrayDeque<>();

    private @Nullable Plan plan;

    FaultyPort(FaultyNetwork network, Receiver receiver, long number) {
        super(receiver);
        this.network = network;
        this.number = number;
    }

    @Override
    public int send(Outgoing batch) {
        Plan current = network.plan();
        boolean fails = current.failsCall();
        if (!fails && current.faults.isEmpty()) {
            return inner().send(batch);
        }
        long now = network.now();
        PacketFaults<UdpAddress> link = linkFor(current);
        for (int index = 0; index < batch.count(); index++) {
            PacketFaults.Fate fate = link.next(batch.length(index));
            if (fails || fate.resets()) {
                batch.withhold(index);
                if (fate.resets()) {
                    resets.add(batch.to(index).host());
                }
            } else if (!link.letsPass(fate, now)) {
                batch.withhold(index);
                link.offer(batch.to(index), batch.bytes().slice(batch.offset(index), batch.length(index)), fate, now);
            }
        }
        network.wakeIn(nanosToNext(now));
        return fails ? batch.count() : inner().send(batch);
    }

    private PacketFaults<UdpAddress> linkFor(Plan current) {
        if (!current.equals(plan)) {
            plan = current;
            links.removeIf(PacketFaults::isEmpty);
            // The two ends of a link differ even if their devices have one seed.
            links.add(current.newLink(number << Integer.SIZE ^ localAddress().hashCode()));
        }
        return links.getLast();
    }

    /** Sends what is due, and returns how much that was. */
    int serve(long now) {
        int count = resets.size();
        if (count > 0) {
            List<InetAddress> peers = List.copyOf(resets);
            resets.clear();
            peers.forEach(receiver::onReset);
        }
        for (PacketFaults<UdpAddress> link : links) {
            for (PacketFaults.Packet<UdpAddress> packet; (packet = link.poll(now)) != null; count++) {
                // Alone, so that it gets the ID that it was sealed for.
                late.clear();
                late.bytes().put(0, packet.bytes(), 0, packet.bytes().limit());
                late.add(packet.address(), packet.bytes().limit());
                inner().send(late);
            }
        }
        network.wakeIn(nanosToNext(now));
        return count;
    }

    private long nanosToNext(long now) {
        long soonest = resets.isEmpty() ? Faults.NEVER : 0;
        for (PacketFaults<UdpAddress> link : links) {
            soonest = Math.min(soonest, link.nanosToNext(now));
        }
        return soonest;
    }

    @Override
    public void onDatagram(Incoming datagram) {
        Plan current = network.plan();
        if (!current.failsCall() && (current.faults.partitions().isEmpty() || !network.isCut())) {
            receiver.onDatagram(datagram);
        }
    }

    @Override
    public void close() {
        network.forget(this);
        inner().close();
    }
}
