package dev.verbena.system;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.UnsupportedFeatureException;
import dev.verbena.testkit.internal.FaultSwitch;
import dev.verbena.testkit.internal.HiddenFeature;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The protection domains of connections on a device that, like an adapter without windows, cannot tie a key to a queue pair. */
class ConnectionDomainTest {
    private static final ConnectionOptions DEFAULTS = ConnectionOptions.defaults();
    private static final long MIB = 1 << 20;

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    private final SimulatedHost far = world.addHost("192.0.2.2");
    private Device device;
    private Device server;

    @BeforeEach
    void open() throws RdmaException {
        device = world.addHost("192.0.2.1")
                .open(HiddenFeature.hide(Feature.EXCLUSIVE_GRANTS, "iwarp"), DeviceOptions.of("iwarp"));
        server = far.open(FaultSwitch.installed("iwarp"), DeviceOptions.of("iwarp"));
    }

    @Test
    void eachConnectionHasADomainThatClosesWithItAndItsLastRegion() throws Exception {
        Connection first = connect(DEFAULTS).near;
        Connection second = connect(DEFAULTS).near;
        Region kept = second.domain().allocate(1);
        first.allocate(1);
        assertThat(first.domain()).isNotIn(second.domain(), device.defaultDomain());

        first.close();
        second.close();

        assertThat(first.domain().isClosed()).isTrue();
        assertThatThrownBy(() -> first.allocate(1)).isInstanceOf(RdmaException.class);
        assertThatThrownBy(() -> first.write(kept, 0, new RemoteRegion(0, 1, 1), 0, 1))
                .isInstanceOf(RdmaException.class);
        assertThat(second.domain().isClosed()).isFalse();
        kept.close();
        assertThat(second.domain().isClosed()).isTrue();
        assertThat(registeredBytes()).isZero();
    }

    @Test
    void regionsOfTheDefaultDomainAndOfOtherConnectionsCarryData() throws Exception {
        Ends ends = connect(DEFAULTS);
        Region source = device.defaultDomain().allocate(8);
        Region target = connect(DEFAULTS).near.allocate(8);
        source.segment().set(JAVA_BYTE, 3, (byte) 7);

        ends.near.write(source, 3, ends.remote, 0, 1);
        ends.near.read(ends.remote, 0, target, 5, 1);

        assertThat(target.segment().toArray(JAVA_BYTE)).containsExactly(0, 0, 0, 0, 0, 7, 0, 0);
    }

    @Test
    void connectionsAreKeptApartWhereOnlyTheSinksOfReadsAreOpen() throws Exception {
        device = world.addHost("192.0.2.3")
                .open(HiddenFeature.hide(Feature.PROTECTED_READ_SINKS, "iwarp"), DeviceOptions.of("iwarp"));

        assertThat(connect(DEFAULTS).near.domain())
                .isNotIn(connect(DEFAULTS).near.domain(), device.defaultDomain());
    }

    @Test
    void regionOfAnUnrelatedDomainIsRefused() throws Exception {
        Ends ends = connect(DEFAULTS);
        Region other = device.createProtectionDomain().allocate(8);

        assertThatIllegalArgumentException().isThrownBy(() -> ends.near.write(other, 0, ends.remote, 0, 1));
        assertThatIllegalArgumentException().isThrownBy(() -> ends.near.share(other, REMOTE_READ));
    }

    @Test
    void secondRegistrationAndGrantCloseWithTheRegion() throws Exception {
        Ends ends = connect(DEFAULTS);
        long before = registeredBytes();
        Region region = device.defaultDomain().allocate(MIB);
        Grant grant = ends.near.share(region, REMOTE_READ);
        ends.near.write(region, 0, ends.remote, 0, 1);
        ends.near.write(region, 0, ends.remote, 0, 1);
        assertThat(registeredBytes() - before).isEqualTo(2 * MIB);

        region.close();

        assertThat(grant.isClosed()).isTrue();
        assertThat(registeredBytes()).isEqualTo(before);
    }

    @Test
    void regionStaysOpenWhileAnotherDomainTransfersIt() throws Exception {
        Ends ends = connect(DEFAULTS);
        Region region = device.defaultDomain().allocate(8);
        far.setFaults("delay=1s");
        Future<?> read = world.start("read", () -> {
            ends.near.read(ends.remote, 0, region, 0, 8);
            return null;
        });
        world.runFor(Duration.ofMillis(100));

        assertThatIllegalStateException().isThrownBy(region::close);
        read.get();
        region.close();
    }

    @Test
    void keptRegistrationsAreLimitedInNumberAndSize() throws Exception {
        Ends ends = connect(DEFAULTS);
        long before = registeredBytes();
        Region large = device.defaultDomain().allocate(64 * MIB + 1);
        large.segment().set(JAVA_BYTE, 64 * MIB, (byte) 9);
        ends.near.write(large, 64 * MIB, ends.remote, 0, 1);
        ends.near.read(ends.remote, 0, large, 17, 1);
        assertThat(large.segment().get(JAVA_BYTE, 17)).isEqualTo((byte) 9);
        assertThat(registeredBytes() - before).isEqualTo(large.length());
        large.close();

        for (int count = 0; count < 300; count++) {
            ends.near.write(device.defaultDomain().allocate(1), 0, ends.remote, 0, 1);
        }
        assertThat(registeredBytes() - before).isEqualTo(300 + 256);
    }

    @Test
    void connectionsShareTheLimitOnKeptBytes() throws Exception {
        Region table = device.defaultDomain().allocate(24 * MIB);
        for (int count = 0; count < 5; count++) {
            Ends ends = connect(DEFAULTS);
            long before = registeredBytes();
            ends.near.write(table, 0, ends.remote, 0, 8);
            assertThat(registeredBytes() - before).isEqualTo(count < 2 ? table.length() : 0);
        }
    }

    @Test
    void noConnectionIsCutOffFromAGrantForTheWholeDomain() throws Exception {
        device.defaultDomain().allocate(8).share(REMOTE_READ);
        Connection first = connect(DEFAULTS).near;
        assertThatThrownBy(() -> first.share(first.allocate(8), REMOTE_READ))
                .isInstanceOf(UnsupportedFeatureException.class)
                .hasMessageContaining("Region.share");

        ProtectionDomain named = device.createProtectionDomain();
        named.allocate(8).share(REMOTE_READ);
        Connection owner = connect(DEFAULTS.withDomain(named)).near;
        owner.share(owner.allocate(8), REMOTE_READ);
        assertThatThrownBy(() -> device.connect(new InetSocketAddress(far.address(), 1), DEFAULTS.withDomain(named)))
                .isInstanceOf(UnsupportedFeatureException.class)
                .hasMessageContaining("cannot join");
    }

    @Test
    void grantInANamedDomainKeepsOtherQueuePairsOutUntilItCloses() throws Exception {
        ProtectionDomain domain = device.createProtectionDomain();
        QueuePairOptions shape = QueuePairOptions.reliable(device.createCompletionQueue(1024));
        Connection owner = connect(DEFAULTS.withDomain(domain)).near;
        Region region = owner.allocate(8);
        Grant grant = owner.share(region, REMOTE_READ);

        assertThatThrownBy(() -> domain.createQueuePair(shape)).isInstanceOf(UnsupportedFeatureException.class);
        assertThat(connect(DEFAULTS.withDomain(domain)).near.domain()).isNotEqualTo(domain);

        grant.close();
        domain.createQueuePair(shape);
        assertThatThrownBy(() -> owner.share(region, REMOTE_READ))
                .isInstanceOf(UnsupportedFeatureException.class)
                .hasMessageContainingAll("would admit the other peers", "withOwnDomain");
    }

    @Test
    void connectionJoinsTheDefaultDomainWhileThatHasAGrantForAllItsPeers() throws Exception {
        Grant forAll = device.defaultDomain().allocate(8).share(REMOTE_READ);
        assertThat(connect(DEFAULTS).near.domain()).isEqualTo(device.defaultDomain());
        assertThat(connect(DEFAULTS.withOwnDomain()).near.domain()).isNotEqualTo(device.defaultDomain());

        forAll.close();
        assertThat(connect(DEFAULTS).near.domain()).isNotEqualTo(device.defaultDomain());
    }

    private long registeredBytes() {
        return device.counters().get("regions.registered_bytes")
                - device.counters().get("regions.released_bytes");
    }

    private Ends connect(ConnectionOptions options) throws Exception {
        try (Listener listener = server.listen(new InetSocketAddress(far.address(), 0))) {
            Future<Connection> accepted = world.start("accept", listener::accept);
            Connection near = device.connect(listener.localAddress(), options);
            Connection peer = accepted.get();
            return new Ends(
                    near,
                    peer.share(peer.allocate(8), REMOTE_READ, REMOTE_WRITE).remote());
        }
    }

    private record Ends(Connection near, RemoteRegion remote) {}
}
