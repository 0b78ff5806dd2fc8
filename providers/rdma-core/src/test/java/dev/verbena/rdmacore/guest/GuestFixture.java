package dev.verbena.rdmacore.guest;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.testkit.relay.TcpRelay;
import dev.verbena.testkit.relay.UdpRelay;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.StandardProtocolFamily;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.UnaryOperator;

/** The native provider on the lab guest's siw or rxe, bare or behind the shim, as interop/guest/native sets them up. */
final class GuestFixture implements Fixture {
    static final boolean IWARP = System.getProperty("lab.fabric", "").equals("siw");

    /** The driver that interop/shim imitates, or empty. */
    static final String PROFILE = System.getProperty("lab.profile", "");

    static final InetAddress IPV4 = InetAddress.ofLiteral(IWARP ? "192.0.2.2" : "198.51.100.1");

    private static final InetAddress IPV6 = InetAddress.ofLiteral(IWARP ? "2001:db8::2" : "2001:db8:1::1");
    private static final int ROCE_PORT = 4791;
    private static final int CLONE_NEWNET = 0x4000_0000;

    private final List<Closeable> opened = new ArrayList<>();

    @Override
    public Device openClient(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions)
            throws IOException {
        return Verbena.open(suiteOptions.apply(DeviceOptions.of("native")
                .withLocalAddress(listenAddress(family).getAddress())));
    }

    @Override
    public Device openServer(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions)
            throws IOException {
        return Verbena.open(suiteOptions.apply(DeviceOptions.of("native").withDevice(IWARP ? "siw0" : "rxe1")));
    }

    @Override
    public InetSocketAddress listenAddress(StandardProtocolFamily family) {
        return new InetSocketAddress(family == StandardProtocolFamily.INET ? IPV4 : IPV6, 0);
    }

    /** Nothing in the guest listens so low. */
    @Override
    public InetSocketAddress refusingPeer() {
        return new InetSocketAddress(IPV4, 1);
    }

    @Override
    public InetSocketAddress unroutablePeer() {
        return new InetSocketAddress(IPV6, 1);
    }

    @Override
    public InetSocketAddress silentPeer() throws IOException {
        if (IWARP) {
            return new InetSocketAddress(
                    IPV4, closeLater(new ServerSocket(0, 64, IPV4)).getLocalPort());
        }
        return new InetSocketAddress(InetAddress.ofLiteral("198.51.100.2"), 1);
    }

    @Override
    public Relay relayTo(InetSocketAddress server) throws IOException {
        if (IWARP) {
            return closeLater(new TcpRelay(server));
        }
        // rxe owns its port in this namespace, so a thread of its own enters the other one to make the sockets.
        int first = 10 + 2 * opened.size();
        FutureTask<UdpRelay> task = new FutureTask<>(() -> {
            enterRelayNamespace();
            return new UdpRelay(
                    UdpRelay.bind("198.51.100." + first, ROCE_PORT),
                    UdpRelay.bind("198.51.100." + (first + 1), ROCE_PORT),
                    IPV4,
                    server);
        });
        Thread.ofPlatform().start(task);
        try {
            return closeLater(task.get());
        } catch (InterruptedException | ExecutionException e) {
            throw new IOException(e);
        }
    }

    /** The script leaves the namespace open as a descriptor. */
    @SuppressWarnings("restricted")
    private static void enterRelayNamespace() throws IOException {
        Linker linker = Linker.nativeLinker();
        MethodHandle setns = linker.downcallHandle(
                linker.defaultLookup().findOrThrow("setns"), FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT));
        try {
            assertThat((int) setns.invokeExact((int) Integer.getInteger("lab.namespace"), CLONE_NEWNET))
                    .isZero();
        } catch (Throwable e) {
            throw new IOException("cannot enter the relay's namespace", e);
        }
    }

    @Override
    public Set<Quirk> quirks() {
        if (!IWARP) {
            return Set.of(Quirk.LOSES_ABANDONED_RECEIVES);
        }
        // The first is the imitated driver's own. The others are siw's, which the shim cannot hide.
        return PROFILE.isEmpty()
                ? Set.of(Quirk.RAISES_INBOUND_READS, Quirk.NOTIFIES_OF_ANY_COMPLETION)
                : Set.of(
                        PROFILE.equals("irdma") ? Quirk.IGNORES_INBOUND_READS : Quirk.RAISES_INBOUND_READS,
                        Quirk.NOTIFIES_OF_ANY_COMPLETION,
                        Quirk.FINISHES_REVOKED_READS);
    }

    @Override
    public int scaleDown() {
        return 100;
    }

    private <T extends Closeable> T closeLater(T closeable) {
        opened.add(closeable);
        return closeable;
    }

    @Override
    public void close() throws IOException {
        for (Closeable closeable : opened) {
            closeable.close();
        }
    }
}
