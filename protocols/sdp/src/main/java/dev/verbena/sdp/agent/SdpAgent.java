package dev.verbena.sdp.agent;

import dev.verbena.DeviceOptions;
import dev.verbena.sdp.SdpSelectorProvider;
import dev.verbena.sdp.jdk.AgentRouter;
import dev.verbena.sdp.jdk.RoutedServerSocket;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.stream.IoSupplier;
import dev.verbena.sdp.stream.ProcessExit;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.instrument.Instrumentation;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketImpl;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Moves a program's sockets and channels over to SDP, for the addresses that the rules name.
 *
 * <pre>java -javaagent:verbena-sdp.jar -Dverbena.sdp.rules='connect 192.0.2.0/24 *' ...</pre>
 */
public final class SdpAgent {
    private SdpAgent() {}

    /** For the JVM to call. Wrong rules end it with one line and the status 2, where an exception would make it dump core. */
    @SuppressWarnings({"deprecation", "SystemExitOutsideMain"}) // Only these factories reach a plain "new Socket()".
    public static void premain(@Nullable String arguments, Instrumentation instrumentation) {
        Set<Module> self = Set.of(SdpAgent.class.getModule());
        instrumentation.redefineModule(
                Object.class.getModule(),
                Set.of(),
                Map.of(AgentRouter.INTERNALS, self, ProcessExit.INTERNALS, self),
                Map.of(AgentRouter.SOCKETS, self),
                Set.of(),
                Map.of());
        try {
            var _ = DeviceOptions.defaults();
            Router router = AgentRouter.router();
            System.setProperty(SelectorProvider.class.getName(), SdpSelectorProvider.class.getName());
            if (!(SelectorProvider.provider() instanceof SdpSelectorProvider)) {
                throw new IllegalStateException(
                        "channels were in use before SDP's agent; name it before the other agents");
            }
            Socket.setSocketImplFactory(() -> unchecked(() -> AgentRouter.newSocket(router)));
            ServerSocket.setSocketFactory(() -> unchecked(() -> new RoutedServerSocket(router)));
        } catch (IOException | IllegalArgumentException | IllegalStateException e) {
            System.err.println("verbena: " + e.getMessage());
            System.exit(2);
        } catch (NoClassDefFoundError e) {
            System.err.println(
                    "verbena: the agent needs verbena-core, verbena-common and a provider on the class path or module path");
            System.exit(2);
        }
    }

    private static SocketImpl unchecked(IoSupplier<SocketImpl> maker) {
        try {
            return maker.make();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
