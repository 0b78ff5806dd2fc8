package dev.verbena.testkit.sim;

import dev.verbena.soft.net.UdpAddress;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A simulated UDP socket, which drops what does not fit. A test may also send and receive on one by hand. */
public final class Mailbox {
    private static final int LEAST_ROOM = 16 * 1024;

    final Fabric fabric;
    final InetAddress host;
    final UdpAddress local;
    final int room;
    final ArrayDeque<InetAddress> resets = new ArrayDeque<>();

    private final ArrayDeque<Datagram> waiting = new ArrayDeque<>();
    private int bytes;

    Mailbox(Fabric fabric, InetAddress host, UdpAddress local) {
        this.fabric = fabric;
        this.host = host;
        this.local = local;
        room = Math.max(fabric.options.bufferSize(), LEAST_ROOM);
    }

    void offer(Datagram datagram) {
        if (bytes + datagram.bytes().length <= room) {
            bytes += datagram.bytes().length;
            waiting.add(datagram);
        }
    }

    public InetSocketAddress localAddress() {
        return local.socketAddress();
    }

    public void send(InetSocketAddress to, int id, byte[] content) {
        fabric.datagrams.send(local, new UdpAddress(to), id, content);
    }

    /** Returns the oldest datagram, or null. */
    public @Nullable Datagram receive() {
        Datagram datagram = waiting.poll();
        if (datagram != null) {
            bytes -= datagram.bytes().length;
            fabric.recordChanges(1);
        }
        return datagram;
    }

    public boolean isEmpty() {
        return waiting.isEmpty();
    }

    public void close() {
        fabric.datagrams.mailboxes.remove(this);
    }

    /** A datagram on its way, with the ID of its IPv4 header. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    public record Datagram(InetSocketAddress from, int id, byte[] bytes) {}
}
