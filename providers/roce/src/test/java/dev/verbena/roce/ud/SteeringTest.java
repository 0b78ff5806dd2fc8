package dev.verbena.roce.ud;

import static dev.verbena.roce.ud.DatagramTests.GROUP;
import static dev.verbena.roce.ud.UdEndpoint.KEY;
import static dev.verbena.roce.ud.UdEndpoint.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Devices with several workers, each with a socket on the one UDP port. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class SteeringTest {
    private static final int WORKERS = 3;
    private static final InetAddress HERE = InetAddress.ofLiteral("127.0.0.1");
    private static final InetAddress THERE = InetAddress.ofLiteral("127.0.0.2");

    private final List<Device> devices = new ArrayList<>();
    private final List<UdEndpoint> receivers = new ArrayList<>();
    private DatagramSocket reserved;
    private DeviceOptions options;
    private Device server;
    private UdEndpoint sender;

    @BeforeEach
    void openDevices() throws IOException {
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
        options = DeviceOptions.of("roce")
                .withSetting("soft.sockets", "linux")
                .withSetting("soft.workers", String.valueOf(WORKERS))
                .withSetting("roce.port", String.valueOf(reserved.getLocalPort()));
        server = open(options.withLocalAddress(THERE));
        sender = new UdEndpoint(open(options.withLocalAddress(HERE)), HERE, KEY);
        for (int index = 0; index < WORKERS; index++) {
            receivers.add(new UdEndpoint(server.worker(index), THERE, KEY).expect(8));
        }
    }

    private Device open(DeviceOptions chosen) throws RdmaException {
        devices.add(Verbena.open(chosen));
        return devices.getLast();
    }

    @AfterEach
    void closeDevices() {
        devices.reversed().forEach(Device::close);
        reserved.close();
    }

    @Test
    void aLonePacketArrivesOnTheWorkerOfItsQueuePair() throws IOException {
        for (UdEndpoint receiver : receivers) {
            sender.send("lone", sender.to(receiver, KEY));
            assertThat(receiver.take().text()).isEqualTo("lone");
        }
        assertThat(server.counters()).containsEntry("wire.forwarded", 0L);
    }

    @Test
    void theRestOfAGsoBatchIsForwardedInOrder() throws IOException {
        for (UdEndpoint receiver : receivers.reversed()) {
            sender.stage("one", sender.to(receiver.expect(8), KEY));
            sender.stage("two", sender.to(receiver, KEY));
        }
        sender.queuePair.sendQueue().flush();

        for (UdEndpoint receiver : receivers) {
            assertThat(receiver.take().text()).isEqualTo("one");
            assertThat(receiver.take().text()).isEqualTo("two");
        }
        assertThat(server.counters()).containsEntry("wire.forwarded", 2L * (WORKERS - 1));
    }

    @Test
    void aGroupReachesItsMemberOnEachWorker() throws IOException {
        for (UdEndpoint receiver : receivers) {
            receiver.queuePair.joinGroup(GROUP);
        }
        sender.send("all", sender.to(GROUP));

        for (UdEndpoint receiver : receivers) {
            assertThat(receiver.take().text()).isEqualTo("all");
        }
    }

    @Test
    void aCaptureHasAGroupsPacketOnceAlsoAfterAMemberLeaves(@TempDir Path folder) throws IOException {
        server.close();
        Path file = folder.resolve("group.pcap");
        Device captured = open(options.withLocalAddress(THERE).withCapture(file));
        List<UdEndpoint> members = new ArrayList<>();
        for (int index = 0; index < WORKERS; index++) {
            members.add(new UdEndpoint(captured.worker(index), THERE, KEY));
            members.getLast().queuePair.joinGroup(GROUP);
        }
        // The members leave in turn, so whichever records has gone by the last round or is the last.
        while (!members.isEmpty()) {
            for (UdEndpoint member : members) {
                member.expect(16);
            }
            sender.send("to the group", sender.to(GROUP));
            for (UdEndpoint member : members) {
                member.take();
            }
            members.removeFirst().queuePair.leaveGroup(GROUP);
        }
        captured.close();

        assertThat(Files.readString(file, StandardCharsets.ISO_8859_1).split("to the group", -1))
                .hasSize(WORKERS + 1);
    }

    @Test
    void anyWorkerCanBindConnectAndAcceptAndADreqFollowsItsConnection() throws IOException {
        Acceptor acceptor = server.connectionManager().listen(new InetSocketAddress(THERE, 0));
        for (int index = 0; index < WORKERS; index++) {
            Device client = open(options);
            EventQueue events = server.createEventQueue();
            QueuePair near = reliable(client.worker(index).createCompletionQueue(512), client.createEventQueue());
            QueuePair far = reliable(server.worker(index).createCompletionQueue(512), events);

            client.connectionManager().startConnect(near, acceptor.localAddress(), ConnectParameters.defaults());
            acceptor.next(PATIENCE).startAccept(far, ConnectParameters.defaults());
            assertThat(events.next(PATIENCE)).containsInstanceOf(Event.Connected.class);
            long before = server.counters().get("wire.forwarded");
            near.close();
            assertThat(events.next(PATIENCE)).containsInstanceOf(Event.Disconnected.class);

            assertThat(far.failure().map(Failure::reason)).contains(Reason.DISCONNECTED);
            assertThat(server.counters().get("wire.forwarded") > before)
                    .as("the DREQ came through the socket of a further worker")
                    .isEqualTo(index > 0);
            client.close();
        }
    }

    private static QueuePair reliable(CompletionQueue completions, EventQueue events) throws RdmaException {
        return completions
                .worker()
                .device()
                .defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withEvents(events));
    }

    @Test
    void aSecondDeviceIsRefusedThePortUntilTheFirstCloses() throws IOException {
        DatagramTests.assertFails(Reason.ADDRESS_UNAVAILABLE, () -> open(options.withLocalAddress(THERE)));
        server.close();
        open(options.withLocalAddress(THERE));
    }

    @Test
    void nioSocketsCannotSteerAndSoHaveOneWorker() throws IOException {
        assertThat(server.workerCount()).isEqualTo(WORKERS);
        assertThat(open(options.withSetting("soft.sockets", "nio")).workerCount())
                .isOne();
    }
}
