package dev.verbena.soft.net;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A listening TCP socket. */
public interface StreamListener {
    /** Sets whom {@link Network#dispatch} tells of a waiting connection. Null stops the telling. */
    void setHandler(@Nullable Runnable onAcceptable);

    /** Returns the next connection, or null if none is waiting. */
    @Nullable
    ByteStream accept() throws IOException;

    InetSocketAddress localAddress();

    /** Frees the port before it returns. */
    void close();
}
