package dev.verbena.sdp.jdk;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.sdp.stream.SdpStack;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketImpl;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/**
 * The router of a program that the agent or the selector provider moves to SDP. It must bypass its own factories to get the JDK's
 * sockets.
 */
public final class AgentRouter {
    public static final String INTERNALS = "sun.nio.ch";
    public static final String SOCKETS = "java.net";

    private static @Nullable Router router;
    private static @Nullable SdpStack stack;

    private AgentRouter() {}

    public static synchronized Router router() {
        if (router == null) {
            RoutingRules rules = RoutingRules.of(System.getProperty(RoutingRules.PROPERTY));
            Module self = AgentRouter.class.getModule();
            if (!Object.class.getModule().isExported(INTERNALS, self)) {
                throw new IllegalStateException("SDP needs the JVM flag --add-exports=java.base/" + INTERNALS + '='
                        + (self.isNamed() ? self.getName() : "ALL-UNNAMED") + ", or -javaagent with its jar");
            }
            SelectorProvider channels =
                    reflect(() -> (SelectorProvider) Class.forName(INTERNALS + ".DefaultSelectorProvider")
                            .getMethod("get")
                            .invoke(null));
            router = new Router(
                    rules,
                    AgentRouter::stack,
                    channels,
                    () -> new Socket(implementation(false)) {},
                    () -> new ServerSocket(implementation(true)) {});
        }
        return router;
    }

    /** Returns what stands behind a {@code new Socket} under the agent, which has opened {@link #SOCKETS} to this module. */
    public static SocketImpl newSocket(Router router) throws IOException {
        Proxies proxies = Proxies.ofNewSocket();
        return proxies == Proxies.SELECTED
                ? new RoutedSocket(router, new Socket(withSocks(implementation(false))) {}, proxies)
                : new RoutedSocket(router, router.sockets().make(), proxies);
    }

    /** Returns what the JDK gives a socket when no factory is set. It asks the {@link java.net.ProxySelector}, and speaks SOCKS. */
    private static SocketImpl withSocks(SocketImpl direct) {
        return reflect(() -> {
            Constructor<? extends SocketImpl> constructor = Class.forName(SOCKETS + ".SocksSocketImpl")
                    .asSubclass(SocketImpl.class)
                    .getDeclaredConstructor(SocketImpl.class);
            constructor.setAccessible(true);
            return constructor.newInstance(direct);
        });
    }

    private static SocketImpl implementation(boolean listens) {
        return reflect(() -> Class.forName(INTERNALS + ".NioSocketImpl")
                .asSubclass(SocketImpl.class)
                .getConstructor(boolean.class)
                .newInstance(listens));
    }

    private static <T> T reflect(Callable<T> access) {
        try {
            return access.call();
        } catch (Exception e) {
            throw new IllegalStateException("SDP cannot reach this JDK's own sockets: " + e, e);
        }
    }

    private static synchronized SdpStack stack() throws IOException {
        if (stack == null) {
            String address = System.getProperty("verbena.sdp.address");
            Device device = Verbena.open(
                    address == null
                            ? DeviceOptions.defaults()
                            : DeviceOptions.defaults().withLocalAddress(InetAddress.getByName(address)));
            stack = new SdpStack(device, true, _ -> true);
        }
        return stack;
    }

    public static synchronized Map<String, Long> counters() {
        return stack == null ? Map.of() : stack.counters();
    }
}
