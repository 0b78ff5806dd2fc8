package dev.verbena.soft.net;

import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** A UDP socket. It is never connected and forbids fragments, which makes the IPv4 IDs of its packets predictable. Only a datagram
 * that is too long for its path is fragmented, as the batch allows, since it would else be lost every time.
 */
public interface DatagramPort {
    UdpAddress localAddress();

    /** Returns how many bytes of full-sized datagrams can wait here before more are dropped. */
    int receiveRoom();

    /**
     * Sends the datagrams that are not withheld, and leaves the batch as it is.
     *
     * @return how many the system did not take
     */
    int send(Outgoing batch);

    void close();

    /**
     * How to open a port.
     *
     * @param offload whether the kernel may segment and coalesce batches of datagrams (UDP GSO and GRO)
     * @param group null for a port with one socket, which is all that a network offers unless it {@linkplain Network#sharesPorts shares ports}
     * @param key what the group's program computes for the datagrams of this socket
     */
    record Options(boolean offload, @Nullable ReusePortGroup group, int key) {}

    /** Takes what arrives at a port. */
    interface Receiver {
        /** The datagram and its memory are reused once this returns. */
        void onDatagram(Incoming datagram);

        /** No more datagrams follow at once, so this is the time to answer. */
        void onPause();

        /** A host has answered by ICMP that a port is closed. {@code datagram} is the start of what was sent, and its sender is that port. */
        default void onPortUnreachable(Incoming datagram) {}

        /** A fault has reset whatever this port has going with a peer. */
        void onReset(InetAddress peer);
    }
}
