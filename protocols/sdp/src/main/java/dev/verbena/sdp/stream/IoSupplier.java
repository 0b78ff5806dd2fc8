package dev.verbena.sdp.stream;

import java.io.IOException;

/** A call that can fail as a socket's does. */
public interface IoSupplier<T> {
    T make() throws IOException;
}
