package dev.verbena.soft.net;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;

/**
 * A UDP socket for a few short datagrams. Unlike a {@link DatagramPort} it is cheap to open, may be bound to a wildcard, and may be
 * closed by its own handler. Captures and faults leave its datagrams alone.
 */
public interface ControlSocket {
    /** A longer datagram is cut to this size. */
    int MAX_BYTES = 128;

    /** How many datagrams a socket delivers in one poll iteration. */
    int BUDGET = 16;

    int localPort();

    /** Sends a datagram, or drops it if the system does not take it. */
    void send(InetSocketAddress to, byte[] datagram);

    void close();

    /** Takes what arrives at a socket. */
    interface Handler {
        void onDatagram(InetSocketAddress from, byte[] datagram);

        /** ICMP has answered a datagram of a connected socket. A {@link PortUnreachableException} says that the port is closed. */
        default void onError(IOException error) {}
    }
}
