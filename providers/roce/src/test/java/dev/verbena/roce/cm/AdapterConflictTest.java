package dev.verbena.roce.cm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Failure;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Reason;
import dev.verbena.roce.RoceProvider;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.KernelDevices;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.logging.Logger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The device shares its interface with a RoCE adapter, which a made-up sysfs shows. */
class AdapterConflictTest {
    private static final String OWN_GID = "0000:0000:0000:0000:0000:ffff:c000:0201";
    private static final DeviceOptions DEFAULTS = DeviceOptions.of("roce");

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    @TempDir
    Path sysfs;

    @BeforeEach
    void addAdapter() throws IOException {
        write("ports/1/link_layer", "Ethernet");
        addGid(0, "fe80:0000:0000:0000:0200:00ff:fe00:0001", "RoCE v2", "bond0");
        addGid(1, OWN_GID, "IB/RoCE v1", "bond0.7");
        addGid(2, OWN_GID, "RoCE v2", "bond0.7");
        addGid(3, "2001:0db8:0000:0000:0000:0000:0000:0001", "RoCE v2", "bond0");
        // The attributes of a free entry cannot be read.
        write("ports/1/gids/10", "0000:0000:0000:0000:0000:0000:0000:0000");
    }

    @ParameterizedTest
    @CsvSource({"192.0.2.1, 192.0.2.2, on bond0.7", "2001:db8::1, 2001:db8::2, on bond0 "})
    void anUnansweredConnectNamesTheAdapterAndTheRemedies(String own, String peer, String link) throws IOException {
        assertThat(unanswered(open(own, DEFAULTS), peer))
                .contains("mlx5_bond_0", link, "4791", "provider native", "roce.port")
                .doesNotContain("firewall");
    }

    @Test
    void anAddressOfAnotherInterfaceIsNotBlamedOnIt() throws IOException {
        assertThat(unanswered(open("192.0.2.9", DEFAULTS), "192.0.2.2")).doesNotContain("adapter");
    }

    @Test
    void norIsAnotherPort() throws IOException {
        assertThat(unanswered(open("192.0.2.1", DEFAULTS.withSetting("roce.port", "4792")), "192.0.2.2"))
                .doesNotContain("adapter");
    }

    @Test
    void norAPeerOnThisHost() throws IOException {
        assertThat(unanswered(open("192.0.2.1", DEFAULTS.withSetting("roce.peerPort", "4792")), "192.0.2.1"))
                .doesNotContain("adapter");
    }

    /** These stand for rxe, an InfiniBand port, and an adapter that speaks only RoCEv1. */
    @ParameterizedTest
    @CsvSource({"parent, eth0", "ports/1/link_layer, InfiniBand", "ports/1/gid_attrs/types/2, IB/RoCE v1"})
    void aDeviceThatLeavesThePortAloneIsNotBlamed(String attribute, String value) throws IOException {
        write(attribute, value);
        assertThat(unanswered(open("192.0.2.1", DEFAULTS), "192.0.2.2")).doesNotContain("adapter");
    }

    @Test
    void anAdapterWhoseRoceWasTurnedOffIsNoLongerBlamed() throws IOException {
        Device device = open("192.0.2.1", DEFAULTS);
        assertThat(unanswered(device, "192.0.2.2")).contains("adapter");
        Files.delete(sysfs.resolve("mlx5_bond_0/ports/1/gids/2"));
        assertThat(unanswered(device, "192.0.2.2")).doesNotContain("adapter");
    }

    @ParameterizedTest
    @CsvSource({"192.0.2.1, 1", "192.0.2.9, 0", "127.0.0.1, 0"})
    void listeningBehindTheAdapterWarnsOnce(String own, int count) throws IOException {
        addGid(4, "0000:0000:0000:0000:0000:ffff:7f00:0001", "RoCE v2", "lo");
        Device device = open(own, DEFAULTS);
        List<String> warnings = new ArrayList<>();
        Logger logger = Logger.getLogger("dev.verbena");
        logger.setFilter(entry -> !warnings.add(entry.getMessage()));
        try {
            device.connectionManager().listen(new InetSocketAddress(InetAddress.ofLiteral(own), 1));
            device.connectionManager().listen(new InetSocketAddress(InetAddress.ofLiteral(own), 2));
        } finally {
            logger.setFilter(null);
        }
        assertThat(warnings)
                .hasSize(count)
                .allMatch(text -> text.contains("other hosts") && text.contains("mlx5_bond_0"));
    }

    private String unanswered(Device device, String peer) throws IOException {
        QueuePair queuePair =
                device.defaultDomain().createQueuePair(QueuePairOptions.reliable(device.createCompletionQueue(128)));
        device.connectionManager()
                .startConnect(
                        queuePair, new InetSocketAddress(InetAddress.ofLiteral(peer), 1), ConnectParameters.defaults());
        world.runFor(Duration.ofMinutes(1));
        Failure failure = queuePair.failure().orElseThrow();
        assertThat(failure.reason()).isEqualTo(Reason.UNREACHABLE);
        return failure.message();
    }

    private void addGid(int index, String gid, String type, String link) throws IOException {
        write("ports/1/gids/" + index, gid);
        write("ports/1/gid_attrs/types/" + index, type);
        write("ports/1/gid_attrs/ndevs/" + index, link);
    }

    private void write(String attribute, String value) throws IOException {
        Path file = sysfs.resolve("mlx5_bond_0").resolve(attribute);
        Files.createDirectories(file.getParent());
        Files.writeString(file, value + "\n");
    }

    private Device open(String address, DeviceOptions options) throws IOException {
        RoceProvider real = new RoceProvider();
        SoftProvider provider = (SoftProvider) Proxy.newProxyInstance(
                SoftProvider.class.getClassLoader(), new Class<?>[] {SoftProvider.class}, (_, method, arguments) -> {
                    if (arguments != null && arguments[arguments.length - 1] instanceof Network network) {
                        arguments[arguments.length - 1] = withSysfs(network);
                    }
                    return method.invoke(real, arguments);
                });
        return world.addHost(address).open(provider, options);
    }

    private Network withSysfs(Network network) {
        return new WrappedNetwork(network) {
            @Override
            protected Network wrapSibling(Network sibling) {
                return withSysfs(sibling);
            }

            @Override
            protected ByteStream wrap(ByteStream stream, boolean accepted) {
                return stream;
            }

            @Override
            public KernelDevices kernelDevices() {
                return KernelDevices.in(sysfs);
            }
        };
    }
}
