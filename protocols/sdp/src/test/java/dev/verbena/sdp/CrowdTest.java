package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SdpRoutes;
import dev.verbena.sdp.stream.SdpStack;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolFamily;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.Pipe;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Many ports, waiting requests and keys at once, and a process that has run out of descriptors. */
class CrowdTest {
    private static final int MANY = 60;

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void eachRequestReachesItsOwnPortAndEachKeyIsSelectedOnce(String provider) throws IOException {
        try (Network network = new Network(provider)) {
            Selector selector = network.own(network.serverChannels().openSelector());
            List<ServerSocketChannel> listeners = new ArrayList<>();
            for (int index = 0; index < MANY; index++) {
                listeners.add(network.listenByChannel());
                listeners.getLast().configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
            }
            for (ServerSocketChannel listener : listeners) {
                network.own(network.clientChannels().openSocketChannel()).connect(listener.getLocalAddress());
                List<Object> ready = new ArrayList<>();
                selector.select(key -> ready.add(key.channel()));
                assertThat(ready).containsExactly(listener);
                assertThat(listener.accept()).isNotNull();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void requestsBeyondTheBacklogWaitTheirTurn(String provider) throws IOException {
        try (Network network = new Network(provider)) {
            ServerSocketChannel listener = network.own(network.serverChannels().openServerSocketChannel())
                    .bind(new InetSocketAddress(network.serverAddress, 0), 1);
            for (int index = 0; index < MANY; index++) {
                SocketChannel client = network.own(network.clientChannels().openSocketChannel());
                client.configureBlocking(false);
                client.connect(listener.getLocalAddress());
            }
            Set<Object> peers = new HashSet<>();
            for (int index = 0; index < MANY; index++) {
                peers.add(listener.accept().getRemoteAddress());
            }
            assertThat(peers).hasSize(MANY);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void anAcceptWithoutADescriptorSaysSoAndLeavesTheConnectionWaiting(String provider) throws IOException {
        Exhausted jdk = new Exhausted();
        try (Network network = new Network(provider);
                Device device = Verbena.open(DeviceOptions.of(provider));
                SdpStack stack = new SdpStack(device, false, _ -> true);
                ServerSocketChannel listener = new SdpSelectorProvider(new Router(
                                RoutingRules.ALL,
                                new SdpRoutes(stack, SelectorProvider.provider()),
                                jdk,
                                Socket::new,
                                ServerSocket::new))
                        .openServerSocketChannel()
                        .bind(new InetSocketAddress("127.0.0.3", 0));
                SocketChannel client = network.clientChannels().openSocketChannel()) {
            client.connect(listener.getLocalAddress());
            client.write(ByteBuffer.allocate(5));

            assertThatThrownBy(listener::accept).hasMessage("Too many open files");

            assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
        }
    }

    /** The JDK's provider, whose first socket finds no descriptor. */
    private static final class Exhausted extends SelectorProvider {
        private boolean hasFailed;

        @Override
        public SocketChannel openSocketChannel() throws IOException {
            if (!hasFailed) {
                hasFailed = true;
                throw new SocketException("Too many open files");
            }
            return SocketChannel.open();
        }

        @Override
        public ServerSocketChannel openServerSocketChannel() throws IOException {
            return ServerSocketChannel.open();
        }

        @Override
        public DatagramChannel openDatagramChannel() throws IOException {
            return DatagramChannel.open();
        }

        @Override
        public DatagramChannel openDatagramChannel(ProtocolFamily family) throws IOException {
            return DatagramChannel.open(family);
        }

        @Override
        public Pipe openPipe() throws IOException {
            return Pipe.open();
        }

        @Override
        public AbstractSelector openSelector() throws IOException {
            return provider().openSelector();
        }
    }
}
