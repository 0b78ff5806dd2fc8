package dev.verbena.roce.cm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.AcceptorOptions;
import dev.verbena.Attribute;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.roce.RoceProvider;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Both interfaces have jumbo frames, and something between them drops long packets without a word. */
class PathMtuTest {
    /** IPv4's and UDP's. */
    private static final int HEADERS = 28;

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    /** The longest packet of an MTU has 64 bytes more. */
    @ParameterizedTest
    @CsvSource({"9000, 4096", "4160, 4096", "4159, 2048", "2112, 2048", "2111, 1024", "1280, 1024"})
    void aConnectionTakesTheLargestMtuThatThePathCarries(int longestPacket, int mtu) throws Exception {
        SimulatedHost far = world.addHost("192.0.2.2");
        Device server = far.open(dropping(longestPacket), DeviceOptions.of("roce"));
        Device client = world.addHost("192.0.2.1").open(dropping(longestPacket), DeviceOptions.of("roce"));
        InetSocketAddress address = new InetSocketAddress(far.address(), 1);
        server.connectionManager().listen(address, AcceptorOptions.defaults().withEvents(server.events()));
        QueuePair active = queuePair(client);
        QueuePair passive = queuePair(server);

        client.connectionManager().startConnect(active, address, ConnectParameters.defaults());
        Event event = server.events().next(Duration.ofMillis(1)).orElseThrow();
        ((Event.ConnectRequested) event).request().accept(passive, ConnectParameters.defaults());

        assertThat(active.query().get(Attribute.PATH_MTU)).contains(mtu);
        assertThat(passive.query().get(Attribute.PATH_MTU)).contains(mtu);
    }

    private static QueuePair queuePair(Device device) throws RdmaException {
        return device.defaultDomain().createQueuePair(QueuePairOptions.reliable(device.createCompletionQueue(128)));
    }

    private static SoftProvider dropping(int longestPacket) {
        RoceProvider real = new RoceProvider();
        return (SoftProvider) Proxy.newProxyInstance(
                SoftProvider.class.getClassLoader(), new Class<?>[] {SoftProvider.class}, (_, method, arguments) -> {
                    if (arguments != null && arguments[arguments.length - 1] instanceof Network network) {
                        arguments[arguments.length - 1] = new NarrowNetwork(network, longestPacket);
                    }
                    return method.invoke(real, arguments);
                });
    }

    private static final class NarrowNetwork extends WrappedNetwork {
        private final int longestPacket;

        NarrowNetwork(Network inner, int longestPacket) {
            super(inner);
            this.longestPacket = longestPacket;
        }

        @Override
        protected Network wrapSibling(Network sibling) {
            return new NarrowNetwork(sibling, longestPacket);
        }

        @Override
        protected ByteStream wrap(ByteStream stream, boolean accepted) {
            return stream;
        }

        @Override
        public DatagramPort bind(
                InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
                throws IOException {
            return super.bind(host, local, options, new DatagramPort.Receiver() {
                @Override
                public void onDatagram(Incoming datagram) {
                    if (HEADERS + datagram.length() <= longestPacket) {
                        receiver.onDatagram(datagram);
                    }
                }

                @Override
                public void onPause() {
                    receiver.onPause();
                }

                @Override
                public void onReset(InetAddress peer) {
                    receiver.onReset(peer);
                }
            });
        }
    }
}
