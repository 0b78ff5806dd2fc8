package dev.verbena.testkit.sim;

import java.net.InetSocketAddress;
import java.util.Optional;

/** A simulated listening socket, for a test that plays the peer. */
public final class RawListener implements AutoCloseable {
    private final TcpListenPort port;

    RawListener(TcpListenPort port) {
        this.port = port;
    }

    public InetSocketAddress localAddress() {
        return port.local;
    }

    /** Returns whether {@link #accept} has a stream to give. */
    public boolean isAcceptable() {
        return port.isAcceptable();
    }

    /** Takes the next stream, without waiting. */
    public Optional<RawStream> accept() {
        return Optional.ofNullable(port.accept()).map(RawStream::new);
    }

    @Override
    public void close() {
        port.close();
    }
}
