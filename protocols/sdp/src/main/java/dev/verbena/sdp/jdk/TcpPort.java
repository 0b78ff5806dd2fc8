package dev.verbena.sdp.jdk;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;

/** The JDK's server socket or channel inside one of ours. */
public interface TcpPort extends Closeable {
    /** Binds as the program has asked, and returns the address that it got. */
    InetSocketAddress bind() throws IOException;

    /** Returns whether it has {@code SO_REUSEPORT}, with which other listeners may have the same port. */
    boolean isShared() throws IOException;

    /** Makes {@link #accept} wait without limit, whatever the program sets from now on. */
    void takeOver() throws IOException;

    Socket accept() throws IOException;
}
