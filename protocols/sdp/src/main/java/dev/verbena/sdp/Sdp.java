package dev.verbena.sdp;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SdpRoutes;
import dev.verbena.sdp.jdk.SocketFactories;
import dev.verbena.sdp.stream.SdpStack;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import java.util.function.Predicate;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;

/**
 * Sockets and channels that all go over one device. Thread-safe.
 *
 * {@snippet :
 * try (Sdp sdp = Sdp.on(device); Socket socket = sdp.socketFactory().createSocket("192.0.2.1", 7000)) {
 *     socket.getOutputStream().write(request);
 * }
 * }
 *
 * <p>For a program that is not to be changed, give this jar to {@code -javaagent}.
 */
public final class Sdp implements AutoCloseable {
    private final SdpStack stack;
    private final Router router;
    private final SelectorProvider provider;

    private Sdp(Device device, Predicate<? super ConnectRequest> filter) throws RdmaException {
        SelectorProvider usual = SelectorProvider.provider();
        stack = new SdpStack(device, false, filter);
        SelectorProvider jdk = usual instanceof SdpSelectorProvider ours ? ours.router.channels() : usual;
        router = new Router(
                RoutingRules.ALL, new SdpRoutes(stack, jdk), jdk, () -> new Socket(Proxy.NO_PROXY), ServerSocket::new);
        provider = new SdpSelectorProvider(router);
    }

    /** Starts SDP on a device, which stays the caller's to close. Closing the device {@linkplain #close closes} this first. */
    public static Sdp on(Device device) throws RdmaException {
        return on(device, _ -> true);
    }

    /**
     * Starts SDP with server sockets that reject each request that fails a test. The test runs as a task of one of
     * the device's workers, so it must be quick, and it must not decide the request itself. If it throws, that is logged and
     * the request is rejected.
     */
    public static Sdp on(Device device, Predicate<? super ConnectRequest> admits) throws RdmaException {
        return new Sdp(device, admits);
    }

    public SocketFactory socketFactory() {
        return SocketFactories.sockets(router);
    }

    public ServerSocketFactory serverSocketFactory() {
        return SocketFactories.serverSockets(router);
    }

    /** Returns the source of channels, and of the selectors for them. Those selectors take the JDK's channels too. */
    public SelectorProvider selectorProvider() {
        return provider;
    }

    /** Returns what these sockets have done, by name. docs/sdp.md lists the names. */
    public Map<String, Long> counters() {
        return stack.counters();
    }

    /**
     * Closes every socket, and waits until the peers have what was written, whether or not their programs have read it. It gives up on a
     * peer that takes nothing for 180 s, and on all if this thread is interrupted while it waits.
     *
     * @throws java.io.UncheckedIOException if a connection has lost written data, now or earlier, and none of its calls has failed for
     *     that; everything is closed all the same
     */
    @Override
    public void close() {
        stack.close();
    }
}
