package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.PlainStream;
import dev.verbena.Verbena;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Who a peer on this machine is taken for, on the software devices. */
@EnabledOnOs(OS.LINUX)
class LocalPeersTest {
    private static final Duration LIMIT = Duration.ofSeconds(60);
    private static final InetSocketAddress LOOPBACK = new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0);
    private static final AllowList EVERY_HOST = AllowList.THIS_MACHINE.plus("0.0.0.0/0");

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "iwarp --bind 127.0.0.5", "roce", "roce --bind 127.0.0.5"})
    void theOwnerOfARequestIsLearnt(String choice) throws Exception {
        try (Device device = Verbena.open(DeviceOptions.of(choice.split(" ", -1)[0]));
                Acceptor acceptor = device.connectionManager().listen(LOOPBACK);
                Run client =
                        asOtherUser("ping --provider " + choice + ' ' + Addresses.format(acceptor.localAddress()))) {
            ConnectRequest request = acceptor.next(LIMIT);
            assertThat(Admission.of(request, EVERY_HOST)).hasToString("Local[user=uid 61501]");
            client.process().destroyForcibly();
            client.finish();
            assertThat(Admission.of(request, EVERY_HOST)).isInstanceOf(Admission.UnknownOwner.class);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"linux", "nio"})
    void aPlainStreamThatWasResetDoesNotGetTheOwnerOfTheNext(String sockets) throws Exception {
        CompletableFuture<PlainStream> taken = new CompletableFuture<>();
        try (Device device = Verbena.open(DeviceOptions.of("iwarp").withSetting("soft.sockets", sockets));
                Acceptor acceptor = device.connectionManager()
                        .listen(LOOPBACK, AcceptorOptions.defaults().withPlainStreams(taken::complete));
                SocketChannel second = SocketChannel.open()) {
            // A port that connect() picks may be shared with other sockets, and could then not be bound again.
            SocketChannel first = SocketChannel.open().bind(LOOPBACK);
            first.connect(acceptor.localAddress());
            first.write(ByteBuffer.allocate(100));
            try (PlainStream stream = taken.get(LIMIT.toSeconds(), TimeUnit.SECONDS)) {
                assertThat(Admission.of(stream, EVERY_HOST)).isEqualTo(new Admission.Trusted());
                first.setOption(StandardSocketOptions.SO_LINGER, 0).close();
                second.bind(stream.peerAddress()).connect(acceptor.localAddress());
                assertThat(Admission.of(stream, EVERY_HOST)).isInstanceOf(Admission.UnknownOwner.class);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void sdpKeepsItsStreamsFromAnotherUser(String provider) throws Exception {
        String sdp = "sdp --provider " + provider + ' ';
        try (Run server = Run.startJvm(sdp + "--listen 127.0.0.1:0 --allow 0.0.0.0/0")) {
            server.type("secret");
            try (Run other = asOtherUser(sdp + server.address())) {
                assertThat(other.finish().status()).isOne();
                assertThat(other.finish().out()).isEmpty();
            }
            assertThat(server.err.awaitContaining("WARN  refused ")).contains("uid 61501", "--allow 127.0.0.1");
            try (Run own = Run.startJvm(sdp + server.address())) {
                own.out.await("secret");
            }
        }
        try (Run server = Run.startJvm(sdp + "--listen 127.0.0.1:0 --allow 127.0.0.1");
                Run other = asOtherUser(sdp + server.address())) {
            server.type("shared");
            other.out.await("shared");
        }
    }

    /** The user keeps the right to read any file, since the class path may be in root's home. */
    private static Run asOtherUser(String arguments) throws IOException {
        assumeTrue(
                Files.getAttribute(Path.of("/proc/self"), "unix:uid").equals(0), "only root can become another user");
        ProcessBuilder builder = Run.jvm(Main.class, arguments, "-XX:-UsePerfData");
        builder.command()
                .addAll(
                        0,
                        List.of(
                                "setpriv",
                                "--reuid=61501",
                                "--regid=61501",
                                "--clear-groups",
                                "--inh-caps=+dac_override",
                                "--ambient-caps=+dac_override"));
        return Run.start(builder);
    }
}
