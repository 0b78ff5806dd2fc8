package dev.verbena.ipoib;

/** How a link sends to one neighbour. Links of both modes can talk to each other. */
public enum IpoibMode {
    /** Each packet is a datagram, so the MTU is 4 bytes less than the fabric's (RFC 4391). */
    DATAGRAM,

    /** Packets of up to 65,520 bytes go over reliable connections (RFC 4755). */
    CONNECTED
}
