package dev.verbena.sdp;

import dev.verbena.sdp.jdk.AgentRouter;
import dev.verbena.sdp.jdk.Router;
import java.io.IOException;
import java.net.ProtocolFamily;
import java.net.StandardProtocolFamily;
import java.nio.channels.Channel;
import java.nio.channels.DatagramChannel;
import java.nio.channels.Pipe;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Channels that use SDP for the addresses that the system property {@code verbena.sdp.rules} names, and TCP for all others. The system
 * property {@code java.nio.channels.spi.SelectorProvider} makes it the JVM's provider, as does this jar under {@code -javaagent}.
 */
public final class SdpSelectorProvider extends SelectorProvider {
    final Router router;

    /**
     * For the JDK to call. The device opens with the first socket that needs it.
     *
     * @throws IllegalArgumentException if the rules are missing or wrong
     * @throws IllegalStateException naming the JVM flag that it needs
     */
    public SdpSelectorProvider() {
        this(AgentRouter.router());
    }

    SdpSelectorProvider(Router router) {
        this.router = router;
    }

    /** Returns the {@linkplain Sdp#counters counters} of the sockets that the rules have moved. Those of SDP alone appear once its device is open. */
    public static Map<String, Long> counters() {
        return AgentRouter.counters();
    }

    @Override
    public AbstractSelector openSelector() throws IOException {
        return router.openSelector(this);
    }

    @Override
    public SocketChannel openSocketChannel() throws IOException {
        return router.wrap(this, router.channels().openSocketChannel());
    }

    @Override
    public SocketChannel openSocketChannel(ProtocolFamily family) throws IOException {
        SocketChannel jdk = router.channels().openSocketChannel(family);
        return family == StandardProtocolFamily.UNIX ? jdk : router.wrap(this, jdk);
    }

    @Override
    public ServerSocketChannel openServerSocketChannel() throws IOException {
        return router.wrap(this, router.channels().openServerSocketChannel());
    }

    @Override
    public ServerSocketChannel openServerSocketChannel(ProtocolFamily family) throws IOException {
        ServerSocketChannel jdk = router.channels().openServerSocketChannel(family);
        return family == StandardProtocolFamily.UNIX ? jdk : router.wrap(this, jdk);
    }

    @Override
    public DatagramChannel openDatagramChannel() throws IOException {
        return router.channels().openDatagramChannel();
    }

    @Override
    public DatagramChannel openDatagramChannel(ProtocolFamily family) throws IOException {
        return router.channels().openDatagramChannel(family);
    }

    @Override
    public Pipe openPipe() throws IOException {
        return router.channels().openPipe();
    }

    @Override
    public @Nullable Channel inheritedChannel() throws IOException {
        return router.channels().inheritedChannel();
    }
}
