package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.KernelDevices;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.StreamListener;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.testkit.sim.Mailbox;
import dev.verbena.testkit.sim.Mailbox.Datagram;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The device listens on port 7471 (1d2f), and a script asks for it as iwpmd does. */
class PortMapperServerTest {
    private static final String OWN = "c0000201 000000000000000000000000";
    private static final String PEER = "c0000202 000000000000000000000000";
    private static final String REST = "a001 000055aa00112233" + PEER + OWN;
    private static final byte[] REQUEST = hex("0400 b002 1d2f" + REST + PEER);
    private static final String ACCEPT = hex(hex("1400 0000 1d2f" + REST));

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    private final SimulatedHost far = world.addHost("192.0.2.2");
    private SimulatedHost near = world.addHost("192.0.2.1");
    private Mailbox asker = far.bind(50000);

    @TempDir
    Path sysfs;

    PortMapperServerTest() throws IOException {}

    @Test
    void aListenerIsAcceptedAtItsOwnPortAndAnyOtherPortIsRejected() throws IOException {
        listen(open(), 7471);
        assertThat(ask(REQUEST)).containsExactly(ACCEPT);
        assertThat(ask(Arrays.copyOf(REQUEST, 48))).containsExactly(ACCEPT);
        assertThat(ask(hex("0400 b002 1d30" + REST + PEER))).containsExactly(hex(hex("3400 0000 1d30" + REST)));
    }

    @Test
    void soOverIpv6() throws IOException {
        near = world.addHost("2001:db8::1");
        asker = world.addHost("2001:db8::2").bind(50000);
        listen(open(), 7471);
        String peer = "20010db8 000000000000000000000002";
        String rest = "1d2f a001 000055aa00112233" + peer + "20010db8 000000000000000000000001";
        assertThat(ask(hex("0600 b002" + rest + peer))).containsExactly(hex(hex("1600 0000" + rest)));
    }

    @Test
    void nothingButARequestIsAnswered() throws IOException {
        listen(open(), 7471);
        for (int length : new int[] {0, 1, 47, 49, 63, 65, 2000}) {
            assertThat(ask(Arrays.copyOf(REQUEST, length))).isEmpty();
        }
        for (String first : List.of("14", "24", "34", "00", "05", "44", "84")) {
            assertThat(ask(hex(first + "00 b002 1d2f" + REST + PEER))).isEmpty();
        }
        assertThat(ask(REQUEST)).containsExactly(ACCEPT);
    }

    @ParameterizedTest
    @ValueSource(strings = {"192.0.2.1", "0.0.0.0", "::"})
    void aRequestForAnotherAddressGetsNoAnswer(String listenAddress) throws IOException {
        open().connectionManager().listen(new InetSocketAddress(InetAddress.ofLiteral(listenAddress), 7471));
        for (String other : List.of("c0000203", "c00002ff", "7f000001", "00000000", "e0000001")) {
            assertThat(ask(hex("0400 b002 1d2f a001 000055aa00112233" + PEER + other + "00".repeat(12) + PEER)))
                    .isEmpty();
        }
        assertThat(ask(REQUEST)).containsExactly(ACCEPT);
    }

    @Test
    void thePortIsHeldFromTheFirstListenerToTheLast() throws IOException {
        Device device = open();
        assertThat(portIsFree()).isTrue();
        Acceptor first = listen(device, 7471);
        Acceptor second = listen(device, 7472);
        first.close();
        assertThat(ask(REQUEST)).containsExactly(hex(hex("3400 0000 1d2f" + REST)));
        second.close();
        assertThat(portIsFree()).isTrue();
    }

    @Test
    void thePortIsLeftAloneOnLoopbackAndIfTheSettingSaysSo() throws IOException {
        listen(Bench.open(near, "portMapper=ask"), 7471);
        assertThat(portIsFree()).isTrue();
        near = world.addHost("127.0.0.1");
        listen(open(), 7471);
        assertThat(portIsFree()).isTrue();
    }

    @Test
    void aPortThatWasTakenIsTriedAgainWhenAPeerConnects() throws IOException {
        Mailbox holder = near.bind(3935);
        Acceptor acceptor = listen(open(), 7471);
        assertThat(ask(REQUEST)).isEmpty();
        holder.close();
        connectLater(acceptor);
        assertThat(ask(REQUEST)).containsExactly(ACCEPT);
    }

    @Test
    void thePortIsLeftToIwpmdOnceTheKernelHasAnIwarpDevice() throws IOException {
        addKernelDevice("mlx5_0", "1: CA");
        Device device = open();
        Acceptor acceptor = listen(device, 7471);
        assertThat(portIsFree()).isFalse();
        addKernelDevice("cxgb4_0", "4: RNIC");
        connectLater(acceptor);
        assertThat(portIsFree()).isTrue();
        listen(open(), 7472);
        assertThat(portIsFree()).isTrue();
    }

    private void addKernelDevice(String name, String type) throws IOException {
        Files.writeString(Files.createDirectory(sysfs.resolve(name)).resolve("node_type"), type + "\n");
    }

    private void connectLater(Acceptor acceptor) throws IOException {
        world.runFor(Duration.ofSeconds(1));
        far.connect(acceptor.localAddress());
        world.settle();
    }

    private Acceptor listen(Device device, int port) throws IOException {
        return device.connectionManager().listen(new InetSocketAddress(near.address(), port));
    }

    private boolean portIsFree() throws IOException {
        try {
            near.bind(3935).close();
            return true;
        } catch (BindException taken) {
            return false;
        }
    }

    /** Returns all that comes back within a minute. */
    private List<String> ask(byte[] datagram) {
        asker.send(new InetSocketAddress(near.address(), 3935), 0, datagram);
        world.runFor(Duration.ofMinutes(1));
        List<String> answers = new ArrayList<>();
        for (Datagram next; (next = asker.receive()) != null; ) {
            answers.add(hex(next.bytes()));
        }
        return answers;
    }

    private Device open() throws IOException {
        IwarpProvider real = new IwarpProvider();
        SoftProvider provider = (SoftProvider) Proxy.newProxyInstance(
                SoftProvider.class.getClassLoader(), new Class<?>[] {SoftProvider.class}, (_, method, arguments) -> {
                    if (arguments != null && arguments[arguments.length - 1] instanceof Network network) {
                        arguments[arguments.length - 1] = new LinuxLikeNetwork(network);
                    }
                    return method.invoke(real, arguments);
                });
        return near.open(provider, DeviceOptions.of("iwarp"));
    }

    /** Has a sysfs, and listeners that keep a wildcard as their address, which the simulation's do not. */
    private final class LinuxLikeNetwork extends WrappedNetwork {
        LinuxLikeNetwork(Network inner) {
            super(inner);
        }

        @Override
        protected Network wrapSibling(Network sibling) {
            return new LinuxLikeNetwork(sibling);
        }

        @Override
        protected ByteStream wrap(ByteStream stream, boolean accepted) {
            return stream;
        }

        @Override
        public KernelDevices kernelDevices() {
            return KernelDevices.in(sysfs);
        }

        @Override
        public StreamListener listen(InetSocketAddress local, int backlog) throws IOException {
            StreamListener inner = super.listen(local, backlog);
            return new StreamListener() {
                @Override
                public void setHandler(@Nullable Runnable onAcceptable) {
                    inner.setHandler(onAcceptable);
                }

                @Override
                public @Nullable ByteStream accept() throws IOException {
                    return inner.accept();
                }

                @Override
                public InetSocketAddress localAddress() {
                    return local;
                }

                @Override
                public void close() {
                    inner.close();
                }
            };
        }
    }
}
