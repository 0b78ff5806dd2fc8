package dev.verbena.roce.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.testkit.fixture.ReferenceIcrc;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.FutureTask;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Only Linux has more than one loopback address. */
@EnabledOnOs(OS.LINUX)
@ParameterizedClass
@ValueSource(strings = {"linux", "nio"})
class SocketsTest {
    private static final InetAddress ONE = InetAddress.ofLiteral("127.0.0.1");
    private static final InetAddress TWO = InetAddress.ofLiteral("127.0.0.2");
    private static final InetSocketAddress WILDCARD = new InetSocketAddress(InetAddress.ofLiteral("0.0.0.0"), 7);

    private final DatagramSocket reserved;
    private final DeviceOptions options;
    private final List<Device> devices = new ArrayList<>();

    SocketsTest(String sockets) throws IOException {
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
        options = DeviceOptions.of("roce")
                .withSetting("soft.sockets", sockets)
                .withSetting("roce.port", String.valueOf(reserved.getLocalPort()));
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

    private static void assertUnavailable(ThrowingCallable call, String... texts) {
        assertThatThrownBy(call)
                .hasMessageContainingAll(texts)
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.ADDRESS_UNAVAILABLE));
    }

    /** Connects, sends some messages of 1,001 bytes, and disconnects. */
    private static void converse(Device client, Listener listener, int messages) throws Exception {
        FutureTask<Connection> accepted = new FutureTask<>(() -> listener.accept(Duration.ofSeconds(20)));
        Thread.startVirtualThread(accepted);
        try (Connection near = client.connect(listener.localAddress());
                Connection far = accepted.get()) {
            byte[] sent = new byte[1001];
            byte[] received = new byte[sent.length];
            for (int round = 0; round < messages; round++) {
                new Random(round).nextBytes(sent);
                near.send(MemorySegment.ofArray(sent));
                far.receive(MemorySegment.ofArray(received));
                assertThat(received).isEqualTo(sent);
            }
        }
    }

    @Test
    void takenPortIsExplainedAndIsFreeAgainAfterClose() throws IOException {
        Device owner = open(options.withSetting("roce.address", "127.0.0.1"));
        Device late = open(options);
        String[] advice = {"UDP port " + reserved.getLocalPort() + " on 127.0.0.1", "127.0.0.2", "roce.port"};

        assertUnavailable(() -> open(options.withLocalAddress(ONE)), advice);
        assertUnavailable(() -> late.listen(new InetSocketAddress(ONE, 0)), advice);

        owner.close();
        late.listen(new InetSocketAddress(ONE, 0));
    }

    @Test
    void clientsOfAServerOnTheirAddressMoveAndCanThenOnlyConnect() throws Exception {
        Listener listener = open(options).listen(new InetSocketAddress(ONE, 0));

        for (Device client : List.of(open(options), open(options))) {
            converse(client, listener, 1);
            assertUnavailable(() -> client.listen(new InetSocketAddress(ONE, 0)), "cannot take UDP port");
            assertUnavailable(() -> client.defaultDomain().createAddressHandle(ONE), "cannot take UDP port");
        }
    }

    @Test
    void wildcardMeansTheDevicesAddressOnceItHasOne() throws IOException {
        Device device = open(options);
        QueuePair datagrams =
                device.defaultDomain().createQueuePair(QueuePairOptions.datagram(device.createCompletionQueue(512)));
        ThrowingCallable ready =
                () -> datagrams.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, 1));
        assertUnavailable(() -> device.listen(WILDCARD), "0.0.0.0", "--bind");
        assertUnavailable(ready, "datagram", "roce.address");

        device.listen(new InetSocketAddress(TWO, 0));

        assertThat(device.listen(WILDCARD).localAddress()).isEqualTo(new InetSocketAddress(TWO, 7));
        assertUnavailable(() -> device.listen(WILDCARD), "listens there already");
        assertUnavailable(() -> device.listen(new InetSocketAddress(ONE, 7)), "bound to 127.0.0.2");
    }

    @Test
    void faultsAreSurvivedAndCounted() throws Exception {
        Device server = open(options);
        Device client = open(options.withFaults("loss=5%,duplicate=5%,reorder=5%,corrupt=10%,seed=7"));

        converse(client, server.listen(new InetSocketAddress(TWO, 0)), 100);

        assertThat(client.counters().get("wire.retries")).isPositive();
        assertThat(client.counters().get("dropped.corrupt") + server.counters().get("dropped.corrupt"))
                .isPositive();
    }

    @Test
    void captureHoldsBothDirectionsWithHeadersThatFitTheIcrc(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("roce.pcap");
        Device client = open(options.withLocalAddress(ONE).withCapture(file));
        converse(client, open(options).listen(new InetSocketAddress(TWO, 0)), 1);
        client.close();

        ByteBuffer capture = ByteBuffer.wrap(Files.readAllBytes(file));
        capture.order(capture.getInt(0) == 0xA1B23C4D ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
        assertThat(capture.getInt(20)).as("raw IP").isEqualTo(101);
        List<String> seen = new ArrayList<>();
        for (int at = 24; at < capture.limit(); at += 16 + capture.getInt(at + 8)) {
            ByteBuffer ip = capture.slice(at + 16, capture.getInt(at + 8));
            byte[] packet = Arrays.copyOfRange(capture.array(), at + 16 + 28, at + 16 + ip.limit());
            InetSocketAddress from = new InetSocketAddress(ip.get(15) == 1 ? ONE : TWO, ip.getChar(20));
            InetSocketAddress to = new InetSocketAddress(ip.get(19) == 1 ? ONE : TWO, ip.getChar(22));
            assertThat(packet).isEqualTo(ReferenceIcrc.seal(packet.clone(), from, to, ip.getChar(4)));
            seen.add("%d: %02x %02x".formatted(ip.get(15), packet[0], packet[0] == 0x64 ? packet[37] : 0));
        }
        assertThat(seen).containsSubsequence("1: 64 10", "2: 64 13", "1: 64 14", "1: 04 00", "2: 11 00");
        assertThat(seen).containsAnyOf("1: 64 15", "2: 64 15");
    }
}
