package dev.verbena.roce.cm;

import static dev.verbena.soft.net.ReusePortGroup.instruction;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.Attribute;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.Verbena;
import dev.verbena.roce.RoceProvider;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.ReusePortGroup;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.spi.DeviceDriver;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.reflect.Proxy;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The first worker learns of a connection's end while the second has yet to read the peer's last Send. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class LastPacketsTest {
    private static final Duration PATIENCE = Duration.ofSeconds(20);
    private static final InetAddress HERE = InetAddress.ofLiteral("127.0.0.1");
    private static final InetAddress THERE = InetAddress.ofLiteral("127.0.0.2");

    private final CountDownLatch secondIsHeld = new CountDownLatch(1);
    private final CountDownLatch firstHasRead = new CountDownLatch(1);
    private final CompletableFuture<Void> release = new CompletableFuture<>();
    private volatile boolean holdsSecond;
    private ReusePortGroup steering;
    private DatagramPort.Receiver firstReceiver;
    private DatagramSocket reserved;
    private Device server;
    private Device client;
    private EventQueue events;
    private CompletionQueue completions;
    private QueuePair near;
    private QueuePair far;
    private Incoming icmpError;

    @AfterEach
    void close() {
        release.complete(null);
        client.close();
        server.close();
        reserved.close();
    }

    @Test
    void anIcmpErrorDoesNotOvertakeAnOrderlyEnd() throws Exception {
        sendWhileTheSecondIsHeld();
        near.close();
        firstReceiver.onPortUnreachable(icmpError);
        assertArrivesBefore(Reason.DISCONNECTED);
    }

    @Test
    void anIcmpErrorEndsAConnectionWithoutADreq() throws Exception {
        sendWhileTheSecondIsHeld();
        firstReceiver.onPortUnreachable(icmpError);
        assertArrivesBefore(Reason.CONNECTION_LOST);
    }

    @Test
    void aDreqInAnotherSocketDoesNotOvertakeTheData() throws Exception {
        // By the BTH alone, as if the DREQ were in a batch that a packet for the first worker leads.
        steering = new ReusePortGroup(
                instruction(ReusePortGroup.LOAD_WORD, 4),
                instruction(ReusePortGroup.AND, 0xFFFFFF),
                instruction(ReusePortGroup.DIVIDE, 1 << 23));
        sendWhileTheSecondIsHeld();
        near.close();
        assertThat(firstHasRead.await(1, MINUTES)).isTrue();
        assertArrivesBefore(Reason.DISCONNECTED);
    }

    private void sendWhileTheSecondIsHeld() throws Exception {
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
        DeviceOptions options = DeviceOptions.of("roce")
                .withSetting("soft.sockets", "linux")
                .withSetting("soft.workers", "2")
                .withSetting("roce.port", String.valueOf(reserved.getLocalPort()));
        server = Verbena.open(onHeldNetworks(), options.withLocalAddress(THERE));
        client = Verbena.open(options.withLocalAddress(HERE));
        events = server.createEventQueue();
        completions = server.worker(1).createCompletionQueue(512);
        far = server.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withEvents(events));
        far.receiveQueue().receive(1, server.defaultDomain().allocate(8), 0, 8);
        far.receiveQueue().flush();
        EventQueue nearEvents = client.createEventQueue();
        near = client.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(client.createCompletionQueue(512))
                        .withEvents(nearEvents));
        Acceptor acceptor = server.connectionManager().listen(new InetSocketAddress(THERE, 0));
        client.connectionManager().startConnect(near, acceptor.localAddress(), ConnectParameters.defaults());
        acceptor.next(PATIENCE).startAccept(far, ConnectParameters.defaults());
        assertThat(events.next(PATIENCE)).containsInstanceOf(Event.Connected.class);
        assertThat(nearEvents.next(PATIENCE)).containsInstanceOf(Event.Connected.class);

        // It quotes the BTH of a keep-alive probe.
        UdpAddress closedPort = new UdpAddress(HERE, reserved.getLocalPort());
        icmpError = new Incoming(Arena.ofAuto().allocate(12), closedPort).set(closedPort, 0, 12, 0);
        icmpError
                .bytes()
                .putInt(4, near.number())
                .putInt(8, far.query().get(Attribute.SEND_PSN).orElseThrow() - 1);

        holdsSecond = true;
        near.sendQueue().send(1, client.defaultDomain().allocate(8), 0, 8);
        near.sendQueue().flush();
        assertThat(secondIsHeld.await(1, MINUTES)).isTrue();
    }

    private void assertArrivesBefore(Reason end) throws IOException {
        holdsSecond = false;
        release.complete(null);
        assertThat(events.next(PATIENCE)).containsInstanceOf(Event.Disconnected.class);
        assertThat(far.failure().map(Failure::reason)).contains(end);
        List<Status> received = new ArrayList<>();
        completions.poll((_, _, _, status, _, _) -> received.add(status), 8);
        assertThat(received).containsExactly(Status.SUCCESS);
    }

    private SoftProvider onHeldNetworks() {
        RoceProvider real = new RoceProvider();
        return (SoftProvider) Proxy.newProxyInstance(
                SoftProvider.class.getClassLoader(), new Class<?>[] {SoftProvider.class}, (_, method, arguments) -> {
                    if (!method.getName().equals("open")) {
                        return method.invoke(real, arguments);
                    }
                    DeviceOptions options = (DeviceOptions) arguments[0];
                    Network network = new HeldNetwork(SoftProvider.openSockets(options), true);
                    return real.open(options, (DeviceDriver.Events) arguments[1], network);
                });
    }

    private final class HeldNetwork extends WrappedNetwork {
        private final boolean isFirst;

        HeldNetwork(Network inner, boolean isFirst) {
            super(inner);
            this.isFirst = isFirst;
        }

        @Override
        protected ByteStream wrap(ByteStream stream, boolean accepted) {
            return stream;
        }

        @Override
        protected Network wrapSibling(Network sibling) {
            return new HeldNetwork(sibling, false);
        }

        @Override
        public DatagramPort bind(
                InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
                throws IOException {
            firstReceiver = isFirst ? receiver : firstReceiver;
            ReusePortGroup group = steering == null ? options.group() : steering;
            return super.bind(host, local, new DatagramPort.Options(options.offload(), group, options.key()), receiver);
        }

        @Override
        public int dispatch() throws IOException {
            if (holdsSecond && !isFirst) {
                secondIsHeld.countDown();
                release.join();
                return 0;
            }
            int count = super.dispatch();
            if (count > 0 && secondIsHeld.getCount() == 0) {
                firstHasRead.countDown();
            }
            return count;
        }
    }
}
