package dev.verbena.ipoib;

import dev.verbena.ipoib.link.LinkEngine;
import dev.verbena.ipoib.wire.IpPrefix;
import java.util.List;
import java.util.Map;

/** One interface on a link. It closes with its {@link Ipoib}, or before. */
public final class IpoibLink implements AutoCloseable {
    final LinkEngine link;
    private final Ipoib owner;

    IpoibLink(Ipoib owner, LinkEngine link) {
        this.owner = owner;
        this.link = link;
    }

    /** Returns the length of the longest packet that it takes. A neighbour may take less, which the stack then hears by ICMP. */
    public int mtu() {
        return link.mtu;
    }

    /** Returns the addresses that it answers for, such as {@code 10.0.0.1/24}. If it has IPv6, one is link-local. */
    public List<String> addresses() {
        return link.config.addresses().stream().map(IpPrefix::toString).toList();
    }

    /** Says that its stack has a packet to send. Any thread may call it. */
    public void wakeUp() {
        owner.events.wakeUp();
    }

    /** Returns what it has done, by name; docs/ipoib.md lists the names. Any thread may call it. */
    public Map<String, Long> counters() {
        return link.counters();
    }

    /** Ends its connections. Call it between turns, and not from an {@link IpStack}. */
    @Override
    public void close() {
        if (owner.links.remove(this)) {
            link.close();
        }
    }
}
