package dev.verbena.roce.ud;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The multicast groups that one worker's queue pairs are in. Each has a socket of its own, bound to the group. Guarded by the worker's lock. */
public final class MulticastGroups {
    static final int MAX_GROUPS = 256;

    private final PortDevice device;
    private final PortShard shard;
    private final Map<UdpAddress, Group> groups = new LinkedHashMap<>();

    public MulticastGroups(PortDevice device, PortShard shard) {
        this.device = device;
        this.shard = shard;
    }

    void join(UdQueuePair member, InetAddress address) throws RdmaException {
        String action = "join " + Addresses.format(address);
        device.port.requireReachable(action);
        UdpAddress local = new UdpAddress(address, device.settings.peerPort());
        Group group = groups.get(local);
        if (group == null) {
            if (local.isIpv6() != device.port.address().isIpv6()) {
                throw new RdmaException(
                        Reason.NO_ROUTE,
                        "cannot " + action + " from " + device.port + ": one is IPv4 and the other IPv6");
            }
            if (groups.size() == MAX_GROUPS) {
                throw new RdmaException(
                        Reason.OUT_OF_RESOURCES,
                        "cannot " + action + ": the device is in " + MAX_GROUPS + " groups; leave one");
            }
            try {
                group = new Group(device.port.open(shard, local));
            } catch (IOException e) {
                throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, "cannot " + action + ": " + e.getMessage(), e);
            }
            groups.put(local, group);
        }
        group.add(member);
    }

    void leave(UdQueuePair member, InetAddress address) {
        UdpAddress local = new UdpAddress(address, device.settings.peerPort());
        Group group = groups.get(local);
        if (group != null && group.remove(member) && group.members.isEmpty()) {
            groups.remove(local);
            group.socket.close();
        }
    }

    void leaveAll(UdQueuePair member) {
        List.copyOf(groups.keySet()).forEach(group -> leave(member, group.host()));
    }

    /** Returns whether any member took the datagram. */
    public boolean deliver(Packet packet, Incoming datagram) {
        Group group = groups.get(datagram.to());
        boolean taken = false;
        for (int index = 0; group != null && index < group.members.size(); index++) {
            taken |= group.members.get(index).deliver(packet, datagram);
        }
        return taken;
    }

    private static final class Group {
        final DatagramPort socket;

        /** A list, so that delivery needs no iterator. */
        final List<UdQueuePair> members = new ArrayList<>();

        private final Map<UdQueuePair, Integer> indexes = new HashMap<>();

        Group(DatagramPort socket) {
            this.socket = socket;
        }

        void add(UdQueuePair member) {
            if (indexes.putIfAbsent(member, members.size()) == null) {
                members.add(member);
            }
        }

        /** Moves the last member into the gap. Returns false if this was no member. */
        boolean remove(UdQueuePair member) {
            Integer index = indexes.remove(member);
            if (index == null) {
                return false;
            }
            UdQueuePair last = members.removeLast();
            if (index < members.size()) {
                members.set(index, last);
                indexes.put(last, index);
            }
            return true;
        }
    }
}
