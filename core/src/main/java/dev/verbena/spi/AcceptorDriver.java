package dev.verbena.spi;

import java.net.InetSocketAddress;

/** A listening port. Thread-safe. */
public interface AcceptorDriver {
    InetSocketAddress localAddress();

    /** Frees the port, and rejects the requests that are still undecided. */
    void close();
}
