package dev.verbena.spi;

/** The path to a datagram peer. */
public interface AddressHandleDriver {
    void close();
}
