package dev.verbena.ipoib.link;

import dev.verbena.Destination;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Log;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPrefix;
import dev.verbena.ipoib.wire.MulticastGids;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Broadcast and multicast, by the fabric's own groups. */
final class FabricMulticast implements MulticastTransport {
    private static final int MAX_JOINED = 128;
    private static final int MAX_PATHS = 256;

    private final LinkEngine link;
    private final Set<IpAddress> permanent =
            new HashSet<>(List.of(MulticastGids.BROADCAST, MulticastGids.ALL_HOSTS, MulticastGids.ALL_NODES));

    private final Set<IpAddress> joined = new HashSet<>();

    /** How many of the link's groups use each of the fabric's. Two may share one. */
    private final Map<IpAddress, Integer> uses = new HashMap<>();

    private final LinkedHashMap<IpAddress, Destination> paths = new LinkedHashMap<>(16, 0.75f, true);

    FabricMulticast(LinkEngine link) throws RdmaException {
        this.link = link;
        link.config.addresses().stream()
                .map(IpPrefix::address)
                .filter(IpAddress::isIpv6)
                .map(MulticastGids::solicitedNodeOf)
                .forEach(permanent::add);
        try {
            for (IpAddress group : permanent) {
                join(group);
            }
        } catch (RdmaException e) {
            throw new RdmaException(e.reason(), e.getMessage() + "; where there is no multicast, list the peers", e);
        }
    }

    private IpAddress onFabric(IpAddress group) {
        return MulticastGids.onFabric(
                group, link.config.network(), link.config.gid().isIpv6());
    }

    private void join(IpAddress group) throws RdmaException {
        if (!uses.containsKey(onFabric(group))) {
            link.ud.queuePair.joinGroup(onFabric(group).toInetAddress());
        }
        joined.add(group);
        uses.merge(onFabric(group), 1, Integer::sum);
    }

    private void leave(IpAddress group) throws RdmaException {
        joined.remove(group);
        if (uses.computeIfPresent(onFabric(group), (_, count) -> count == 1 ? null : count - 1) == null) {
            link.ud.queuePair.leaveGroup(onFabric(group).toInetAddress());
        }
    }

    @Override
    public void onMembership(IpAddress group, boolean isMember) {
        if (permanent.contains(group) || isMember == joined.contains(group)) {
            return;
        }
        try {
            if (isMember && joined.size() >= MAX_JOINED) {
                throw new RdmaException(Reason.OUT_OF_RESOURCES, "a link can be in " + MAX_JOINED + " groups");
            } else if (isMember) {
                join(group);
            } else {
                leave(group);
            }
        } catch (RdmaException e) {
            link.count(LinkCounter.GROUPS_REFUSED);
            Log.warn("IPoIB cannot follow the group " + group + ": " + e.getMessage());
        }
    }

    @Override
    public void send(int slot, int length, IpAddress group) {
        Destination path = paths.get(group);
        link.ud.send(slot, length, path != null ? path : open(group.copy()));
    }

    private @Nullable Destination open(IpAddress group) {
        if (paths.size() == MAX_PATHS) {
            UdQueuePair.close(paths.pollFirstEntry().getValue());
        }
        return paths.computeIfAbsent(group, _ -> link.ud.open(onFabric(group), Destination.MULTICAST));
    }

    @Override
    public void close() {
        paths.values().forEach(UdQueuePair::close);
    }
}
