package dev.verbena.common;

import java.net.InetSocketAddress;

/**
 * A socket of this network namespace, as Linux lists it.
 *
 * @param address where it is bound
 * @param remote what it is connected to. The port is 0 if it is not connected
 * @param state one of Linux's TCP states, which UDP borrows
 * @param inode 0 once no process has the socket open. {@code uid} then means nothing
 */
record SocketEntry(InetSocketAddress address, InetSocketAddress remote, int state, int uid, long inode) {
    private static final int ESTABLISHED = 1;
    private static final int FIN_WAIT1 = 4;
    private static final int FIN_WAIT2 = 5;

    /** Returns whether a TCP socket has finished its handshake, and can still receive. */
    boolean isConnected() {
        return state == ESTABLISHED || state == FIN_WAIT1 || state == FIN_WAIT2;
    }

    /** A transport protocol. */
    enum Protocol {
        TCP,
        UDP
    }
}
