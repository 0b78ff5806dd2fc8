package dev.verbena.spi;

import dev.verbena.Feature;
import dev.verbena.RemoteRegion;

/** Remote access to a range of a region. Thread-safe. */
public interface GrantDriver {
    RemoteRegion remote();

    /** Returns false once the grant is closed, or the peer has invalidated it. */
    boolean isValid();

    /** After this returns, no peer reads or writes a byte through the grant, but see {@link Feature#IMMEDIATE_REVOCATION}. */
    void close();
}
