package dev.verbena.ipoib.link;

import dev.verbena.Destination;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Log;
import dev.verbena.ipoib.link.Tally.Count;
import dev.verbena.ipoib.wire.GroupIds;
import dev.verbena.ipoib.wire.Ip;
import dev.verbena.ipoib.wire.Prefix;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Broadcast and multicast, by the fabric's own groups. */
final class Groups implements Medium {
    private static final int MAX_JOINED = 128;
    private static final int MAX_PATHS = 256;

    private final Link link;
    private final Set<Ip> permanent =
            new HashSet<>(List.of(GroupIds.BROADCAST, GroupIds.ALL_HOSTS, GroupIds.ALL_NODES));

    private final Set<Ip> joined = new HashSet<>();

    /** How many of the link's groups use each of the fabric's. Two may share one. */
    private final Map<Ip, Integer> uses = new HashMap<>();

    private final LinkedHashMap<Ip, Destination> paths = new LinkedHashMap<>(16, 0.75f, true);

    Groups(Link link) throws RdmaException {
        this.link = link;
        link.plan.addresses().stream()
                .map(Prefix::address)
                .filter(Ip::isIpv6)
                .map(GroupIds::solicitedNodeOf)
                .forEach(permanent::add);
        try {
            for (Ip group : permanent) {
                join(group);
            }
        } catch (RdmaException e) {
            throw new RdmaException(e.reason(), e.getMessage() + "; where there is no multicast, list the peers", e);
        }
    }

    private Ip onFabric(Ip group) {
        return GroupIds.onFabric(group, link.plan.network(), link.plan.gid().isIpv6());
    }

    private void join(Ip group) throws RdmaException {
        if (!uses.containsKey(onFabric(group))) {
            link.datagrams.queuePair.joinGroup(onFabric(group).toInetAddress());
        }
        joined.add(group);
        uses.merge(onFabric(group), 1, Integer::sum);
    }

    private void leave(Ip group) throws RdmaException {
        joined.remove(group);
        if (uses.computeIfPresent(onFabric(group), (_, count) -> count == 1 ? null : count - 1) == null) {
            link.datagrams.queuePair.leaveGroup(onFabric(group).toInetAddress());
        }
    }

    @Override
    public void onMembership(Ip group, boolean isMember) {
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
            link.tally.increment(Count.GROUPS_REFUSED);
            Log.warn("IPoIB cannot follow the group " + group + ": " + e.getMessage());
        }
    }

    @Override
    public void send(int slot, int length, Ip group) {
        Destination path = paths.get(group);
        link.datagrams.send(slot, length, path != null ? path : open(group.copy()));
    }

    private @Nullable Destination open(Ip group) {
        if (paths.size() == MAX_PATHS) {
            Datagrams.close(paths.pollFirstEntry().getValue());
        }
        return paths.computeIfAbsent(group, _ -> link.datagrams.open(onFabric(group), Destination.MULTICAST));
    }

    @Override
    public void close() {
        paths.values().forEach(Datagrams::close);
    }
}
