package dev.verbena.soft.net;

import java.net.InetAddress;

/** A UDP socket. It is never connected and forbids fragments, which makes the IPv4 IDs of its packets predictable. */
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

    /** Takes what arrives at a port. */
    interface Receiver {
        /** The datagram and its memory are reused once this returns. */
        void onDatagram(Incoming datagram);

        /** No more datagrams follow at once, so this is the time to answer. */
        void onPause();

        /** A fault has reset whatever this port has going with a peer. */
        void onReset(InetAddress peer);
    }
}
