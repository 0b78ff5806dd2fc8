package dev.verbena.testkit.sim;

import dev.verbena.soft.net.UdpAddress;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/** The UDP ports of a simulation. A datagram arrives at once, or never. */
final class UdpPortTable {
    private static final int FIRST_FREE_PORT = 32768;

    final List<Mailbox> mailboxes = new ArrayList<>();

    private final Fabric fabric;
    private int portsGiven;

    UdpPortTable(Fabric fabric) {
        this.fabric = fabric;
    }

    Mailbox bind(InetAddress host, UdpAddress wanted) throws BindException {
        UdpAddress local =
                wanted.port() == 0 ? wanted.withPort(FIRST_FREE_PORT + portsGiven++ % FIRST_FREE_PORT) : wanted;
        if (!local.host().isMulticastAddress() && mailboxes.stream().anyMatch(box -> box.local.equals(local))) {
            throw new BindException("Address already in use");
        }
        Mailbox mailbox = new Mailbox(fabric, host, local);
        mailboxes.add(mailbox);
        return mailbox;
    }

    void send(UdpAddress from, UdpAddress to, int id, byte[] bytes) {
        fabric.timeline.record(from.socketAddress(), bytes);
        fabric.recordChanges(1);
        for (Mailbox mailbox : mailboxes) {
            if (mailbox.local.equals(to) && !fabric.links.isCut(from.host(), mailbox.host)) {
                mailbox.offer(new Mailbox.Datagram(from.socketAddress(), id, bytes));
            }
        }
    }

    /** Returns whether a datagram would draw ICMP's "port unreachable". */
    boolean isClosed(InetAddress from, InetSocketAddress to) {
        return fabric.hosts.contains(to.getAddress())
                && !fabric.links.isCut(from, to.getAddress())
                && mailboxes.stream().noneMatch(box -> box.localAddress().equals(to));
    }

    void reset(InetAddress one, InetAddress other) {
        fabric.recordChanges(1);
        for (Mailbox mailbox : mailboxes) {
            if (mailbox.host.equals(one) || mailbox.host.equals(other)) {
                mailbox.resets.add(mailbox.host.equals(one) ? other : one);
            }
        }
    }
}
