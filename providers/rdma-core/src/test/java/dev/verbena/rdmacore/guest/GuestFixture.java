package dev.verbena.rdmacore.guest;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.testkit.fixture.AdapterFixture;
import dev.verbena.testkit.fixture.UdpRelay;
import dev.verbena.testkit.suite.Relay;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/** The native provider on the lab guest's siw or rxe, bare or behind the shim, as interop/guest/native sets them up. */
final class GuestFixture extends AdapterFixture {
    static final boolean IWARP = System.getProperty("lab.fabric", "").equals("siw");

    /** The driver that interop/shim imitates, or empty. */
    static final String PROFILE = System.getProperty("lab.profile", "");

    static final InetAddress IPV4 = InetAddress.ofLiteral(IWARP ? "192.0.2.2" : "198.51.100.1");

    private static final InetAddress IPV6 = InetAddress.ofLiteral(IWARP ? "2001:db8::2" : "2001:db8:1::1");
    private static final int ROCE_PORT = 4791;
    private static final int CLONE_NEWNET = 0x4000_0000;

    private int relays;

    GuestFixture() {
        super(IWARP ? "siw0" : "rxe1", IWARP ? "siw" : "rxe", IPV4, IPV6, 100);
    }

    @Override
    public Relay relayTo(InetSocketAddress server) throws IOException {
        if (IWARP) {
            return super.relayTo(server);
        }
        // rxe owns its port in this namespace, so a thread of its own enters the other one to make the sockets.
        int first = 10 + 2 * relays++;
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
        if (!IWARP || PROFILE.isEmpty()) {
            return super.quirks();
        }
        // The first is the imitated driver's own. The others are siw's, which the shim cannot hide.
        return Set.of(
                PROFILE.equals("irdma") ? Quirk.IGNORES_INBOUND_READS : Quirk.RAISES_INBOUND_READS,
                Quirk.NOTIFIES_OF_ANY_COMPLETION,
                Quirk.FINISHES_REVOKED_READS);
    }
}
