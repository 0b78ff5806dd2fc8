package dev.verbena.sdp.jdk;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.sdp.shm.RingStack;
import dev.verbena.sdp.stream.SdpStack;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketImpl;
import java.nio.channels.spi.SelectorProvider;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/**
 * The router of a program that the agent or the selector provider moves to SDP. It must bypass its own factories to get the JDK's
 * sockets.
 */
public final class AgentRouter {
    public static final String INTERNALS = "sun.nio.ch";
    public static final String SOCKETS = "java.net";

    private static @Nullable Router router;
    private static @Nullable RingStack rings;

    /** Opening a device takes a while, and has a lock of its own. */
    private static final Object DEVICE_LOCK = new Object();

    private static volatile @Nullable SdpStack stack;
    private static final LongAdder leftOnTcp = new LongAdder();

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
            rings = RingStack.isWanted(DeviceOptions.defaults()) ? new RingStack(channels) : null;
            router = new Router(
                    rules,
                    new AgentRoutes(channels, AgentRouter::stack, rings, Notices::once, leftOnTcp::increment),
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

    private static SdpStack stack() throws IOException {
        synchronized (DEVICE_LOCK) {
            if (stack == null) {
                stack = new SdpStack(openDevice(), true, _ -> true);
            }
            return stack;
        }
    }

    private static Device openDevice() throws IOException {
        String address = System.getProperty("verbena.sdp.address");
        DeviceOptions options = DeviceOptions.defaults();
        try {
            return Verbena.open(address == null ? options : options.withLocalAddress(InetAddress.getByName(address)));
        } catch (IllegalArgumentException wrongSetting) {
            throw new IOException(wrongSetting.getMessage(), wrongSetting);
        }
    }

    /** Returns the sums over SDP and shared memory. */
    public static synchronized Map<String, Long> counters() {
        SdpStack opened = stack;
        Map<String, Long> all = new TreeMap<>(opened == null ? Map.of() : opened.counters());
        if (rings != null) {
            rings.counters().forEach((name, count) -> all.merge(name, count, Long::sum));
        }
        all.put("connections_left_on_tcp", leftOnTcp.sum());
        return Collections.unmodifiableMap(all);
    }
}
