package dev.verbena.iwarp.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import dev.verbena.testkit.sim.TcpListenPort;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a device with default settings asks for, and sends, on a link with TCP segments of 1,448 bytes. */
class DefaultsTest {
    private static final int SEGMENT = 1448;
    private static final int LENGTH = 30_001;

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    private final SimulatedHost host = world.addHost("192.0.2.1");
    private final SimulatedHost other = world.addHost("192.0.2.2");
    private Application app;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void itAsksForCrcsUnlessThePeerIsOnThisHost(boolean sameHost) throws IOException {
        call(sameHost ? host : other).expect(Mpa.request((sameHost ? "1" : "5") + "002 0004 c010 c010"));
    }

    @Test
    void eachFpduFitsASegmentTowardsAnotherMakersDevice() throws IOException {
        ScriptedPeer peer = connect();

        // Of a segment, 20 bytes are the length and the header, and 4 the CRC.
        assertThat(payloadsOfASend(peer)).hasSize(22).startsWith(1424, 1424).endsWith(1424, LENGTH % 1424);
    }

    @Test
    void aPeerThatSaysSoGetsLargeFpdus() throws IOException {
        ScriptedPeer peer = connect();
        peer.send(Segment.write(1, 0x5652424E_0000_0001L, Bytes.NONE));
        world.settle();

        assertThat(payloadsOfASend(peer)).containsExactly(LENGTH);
    }

    @Test
    void aTerminateForAWrongCrcNamesTheSetting() throws IOException {
        ScriptedPeer peer = connect();

        peer.send(Bytes.hex("0016414700000000000000020000000100000000200200007fe42585"));
        world.settle();

        assertThat(app.queuePair.failure().orElseThrow().message()).contains("wrong CRC", "siw", "iwarp.crc=false");
    }

    private List<Integer> payloadsOfASend(ScriptedPeer peer) throws IOException {
        app.send(1, 0, LENGTH);
        List<Integer> payloads = new ArrayList<>();
        for (Segment segment = null; segment == null || !segment.isLast(); ) {
            segment = peer.next();
            payloads.add(segment.length() - 18);
        }
        return payloads;
    }

    private ScriptedPeer connect() throws IOException {
        ScriptedPeer peer = call(other);
        peer.expect(Mpa.request("5002 0004 c010 c010"));
        peer.send(Mpa.reply("1002 0004 8010 8010"));
        peer.useCrc(true);
        assertThat(peer.next().length()).as("the ready-to-receive message").isEqualTo(14);
        return peer;
    }

    private ScriptedPeer call(SimulatedHost peers) throws IOException {
        IwarpProvider real = new IwarpProvider();
        SoftProvider provider = (SoftProvider) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {SoftProvider.class}, (_, method, arguments) -> {
                    if (arguments != null && arguments[arguments.length - 1] instanceof Network network) {
                        arguments[arguments.length - 1] = withSegments(network);
                    }
                    return method.invoke(real, arguments);
                });
        Device device = host.open(provider, DeviceOptions.of("iwarp"));
        app = new Application(device, LENGTH, 1);
        try (TcpListenPort listener = peers.listen(0, 1)) {
            device.connectionManager()
                    .startConnect(app.queuePair, listener.localAddress(), ConnectParameters.defaults());
            world.settle();
            return new ScriptedPeer(world, listener.accept().orElseThrow());
        }
    }

    private static Network withSegments(Network network) {
        return new WrappedNetwork(network) {
            @Override
            protected Network wrapSibling(Network sibling) {
                return withSegments(sibling);
            }

            @Override
            protected ByteStream wrap(ByteStream stream, boolean accepted) {
                return (ByteStream) Proxy.newProxyInstance(
                        getClass().getClassLoader(),
                        new Class<?>[] {ByteStream.class},
                        (_, method, arguments) ->
                                method.getName().equals("segmentBytes") ? SEGMENT : method.invoke(stream, arguments));
            }
        };
    }
}
