package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.testkit.Pair;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What a {@link Socket} promises. It runs on the JDK's TCP too, which shows that the promises are the JDK's. */
@ParameterizedClass
@MethodSource("dev.verbena.sdp.Network#kinds")
class SocketContractTest {
    @Parameter
    String kind;

    private Network network;
    private Socket near;
    private Socket far;

    @BeforeEach
    void connect() throws IOException {
        network = new Network(kind);
        Pair<Socket> pair = network.socketPair();
        near = pair.client();
        far = pair.server();
    }

    @AfterEach
    void close() {
        network.close();
    }

    private static Object flood(Socket socket) throws IOException {
        for (byte[] bytes = new byte[1 << 16]; ; ) {
            socket.getOutputStream().write(bytes);
        }
    }

    @Test
    void bothEndsAgreeOnTheAddresses() {
        assertThat(near.getRemoteSocketAddress()).isEqualTo(far.getLocalSocketAddress());
        assertThat(far.getRemoteSocketAddress()).isEqualTo(near.getLocalSocketAddress());
        assertThat(near.getLocalPort()).isPositive();
        assertThat(List.of(near, far)).allMatch(Socket::isConnected).allMatch(Socket::isBound);
    }

    @Test
    void theServerMaySpeakFirst() throws IOException {
        far.getOutputStream().write(0xFF);
        assertThat(near.getInputStream().read()).isEqualTo(0xFF);
    }

    @Test
    void writesOfAllSizesAreEchoedInOrder() throws Exception {
        byte[] data = random(3_000_001);
        Call.start(() -> {
            try (OutputStream out = far.getOutputStream()) {
                return far.getInputStream().transferTo(out);
            }
        });
        Call<byte[]> echo = Call.start(near.getInputStream()::readAllBytes);
        SplittableRandom sizes = new SplittableRandom(1);
        for (int at = 0, count; at < data.length; at += count) {
            count = Math.min(sizes.nextInt(1 << sizes.nextInt(21)), data.length - at);
            near.getOutputStream().write(data, at, count);
        }
        near.shutdownOutput();
        assertThat(Arrays.mismatch(echo.result(), data)).isNegative();
    }

    @Test
    void aHalfClosedSocketStillReads() throws IOException {
        near.getOutputStream().write(1);
        near.shutdownOutput();
        assertThat(far.getInputStream().readAllBytes()).containsExactly(1);
        assertThat(far.getInputStream().read()).isEqualTo(-1);
        far.getOutputStream().write(2);
        far.close();
        assertThat(near.getInputStream().readAllBytes()).containsExactly(2);
    }

    @Test
    void aWriteAfterItsShutdownFails() throws IOException {
        OutputStream out = near.getOutputStream();
        near.shutdownOutput();
        assertThat(near.isOutputShutdown()).isTrue();
        assertThatThrownBy(() -> out.write(1)).isInstanceOf(SocketException.class);
    }

    @Test
    void shuttingTheInputEndsAReadThatWaits() throws Exception {
        Call<Integer> read = Call.blocked(near.getInputStream()::read);
        near.shutdownInput();
        assertThat(read.result()).isEqualTo(-1);
    }

    @Test
    void aTimeoutLeavesTheSocketUsable() throws IOException {
        near.setSoTimeout(20);
        assertThatThrownBy(near.getInputStream()::read).isInstanceOf(SocketTimeoutException.class);
        far.getOutputStream().write(7);
        near.setSoTimeout(0);
        assertThat(near.getInputStream().read()).isEqualTo(7);
    }

    @Test
    void availableCountsWhatHasCome() throws IOException {
        InputStream in = near.getInputStream();
        assertThat(in.available()).isZero();
        assertThat(in.read(new byte[0])).isZero();
        far.getOutputStream().write(new byte[20_000]);
        until(() -> in.available() == 20_000);
        in.skipNBytes(9_000);
        assertThat(in.available()).isEqualTo(11_000);
    }

    @Test
    void manySmallWritesDoNotWaitForTheReader() throws IOException {
        for (int count = 0; count < 1000; count++) {
            far.getOutputStream().write(count);
        }
        InputStream in = near.getInputStream();
        until(() -> in.available() == 1000);
        assertThat(in.readNBytes(1000)).endsWith((byte) 998, (byte) 999);
    }

    @Test
    void whatWasWrittenBeforeACloseArrives() throws IOException {
        byte[] data = random(60_000);
        near.getOutputStream().write(data);
        near.close();
        assertThat(far.getInputStream().readAllBytes()).isEqualTo(data);
    }

    @Test
    void aLingerOfZeroResets() throws IOException {
        near.setSoLinger(true, 0);
        near.close();
        for (int twice = 0; twice < 2; twice++) {
            assertThatThrownBy(far.getInputStream()::read)
                    .isInstanceOf(SocketException.class)
                    .hasMessageStartingWith("Connection reset");
        }
    }

    @Test
    void aLingeringCloseDeliversAll() throws Exception {
        Call<byte[]> read = Call.start(far.getInputStream()::readAllBytes);
        near.setSoLinger(true, 60);
        near.getOutputStream().write(random(1 << 20));
        near.close();
        assertThat(Arrays.mismatch(read.result(), random(1 << 20))).isNegative();
    }

    @Test
    void writingToAClosedPeerFailsInTheEnd() throws IOException {
        far.close();
        assertThatThrownBy(() -> flood(near)).isInstanceOf(SocketException.class);
    }

    @Test
    void aCloseEndsTheReadAndTheWriteOfOtherThreads() throws IOException {
        List<Call<?>> calls = List.of(Call.blocked(near.getInputStream()::read), Call.blocked(() -> flood(near)));
        near.close();
        assertThat(calls).allSatisfy(call -> assertThat(call.failure()).isInstanceOf(SocketException.class));
    }

    @Test
    void aClosedSocketRefusesAll() throws IOException {
        InputStream in = near.getInputStream();
        OutputStream out = near.getOutputStream();
        out.close();
        near.close();
        assertThat(near.isClosed()).isTrue();
        assertThatThrownBy(in::read).isInstanceOf(SocketException.class);
        assertThatThrownBy(in::available).isInstanceOf(SocketException.class);
        assertThatThrownBy(() -> out.write(1)).isInstanceOf(SocketException.class);
    }

    @Test
    void anInterruptClosesTheSocketOfAVirtualThread() throws IOException {
        assertThat(Call.blocked(near.getInputStream()::read).interrupt().failure())
                .isInstanceOf(SocketException.class);
        assertThat(near.isClosed()).isTrue();
        assertThat(Call.blocked(() -> flood(network.socketPair().client()))
                        .interrupt()
                        .failure())
                .isInstanceOf(SocketException.class);
    }

    @Test
    void aPlatformThreadKeepsItsInterruptForLater() throws IOException {
        near.setSoTimeout(20);
        Thread.currentThread().interrupt();
        assertThatThrownBy(near.getInputStream()::read).isInstanceOf(SocketTimeoutException.class);
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void optionsAreKept() throws IOException {
        near.setTcpNoDelay(true);
        near.setKeepAlive(true);
        near.setSoLinger(true, 3);
        near.setSoTimeout(1234);
        assertThat(List.<Object>of(
                        near.getTcpNoDelay(),
                        near.getOption(StandardSocketOptions.SO_KEEPALIVE),
                        near.getSoLinger(),
                        near.getSoTimeout(),
                        far.getSoLinger()))
                .containsExactly(true, true, 3, 1234, -1);
    }

    @Test
    void aPortWithoutAListenerRefuses() throws IOException {
        ServerSocket listener = network.listen();
        listener.close();
        assertThatThrownBy(() -> network.connect(listener)).isInstanceOf(ConnectException.class);
        assertThatThrownBy(() -> network.sockets().createSocket().connect(InetSocketAddress.createUnresolved("x", 1)))
                .isInstanceOf(UnknownHostException.class);
    }

    @Test
    void aPortHasOneListener() throws IOException {
        int port = network.listen().getLocalPort();
        assertThatThrownBy(() -> network.listen(port)).isInstanceOf(BindException.class);
    }

    @Test
    void acceptEndsByTimeoutCloseAndInterrupt() throws IOException {
        ServerSocket listener = network.listen();
        listener.setSoTimeout(20);
        assertThatThrownBy(listener::accept).isInstanceOf(SocketTimeoutException.class);
        listener.setSoTimeout(0);
        Call<Socket> accept = Call.blocked(listener::accept);
        listener.close();
        assertThat(accept.failure()).isInstanceOf(SocketException.class);
        ServerSocket second = network.listen();
        assertThat(Call.blocked(second::accept).interrupt().failure()).isInstanceOf(SocketException.class);
        assertThat(second.isClosed()).isTrue();
    }

    @Test
    void clientsConnectAndWriteBeforeTheyAreAccepted() throws IOException {
        ServerSocket listener = network.listen();
        for (int index = 0; index < 5; index++) {
            try (Socket client = network.connect(listener)) {
                client.getOutputStream().write(index);
            }
        }
        Set<Integer> heard = new HashSet<>();
        for (int index = 0; index < 5; index++) {
            heard.add(network.own(listener.accept()).getInputStream().read());
        }
        assertThat(heard).containsExactlyInAnyOrder(0, 1, 2, 3, 4);
    }
}
