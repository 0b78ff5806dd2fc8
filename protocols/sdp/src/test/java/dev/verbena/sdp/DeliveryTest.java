package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.Verbena;
import dev.verbena.common.Closer;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Arrays;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a writer has written reaches a reader that has not begun to read, or else the writer is told. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class DeliveryTest {
    private static final byte[] DATA = random(200_000);

    @Parameter
    String provider;

    private final Closer owned = new Closer();
    private Network network;
    private Device device;
    private Sdp writer;

    @BeforeEach
    void open() throws IOException {
        network = owned.add(new Network(provider));
        device = owned.add(Verbena.open(DeviceOptions.of(provider)
                .withLocalAddress(InetAddress.ofLiteral("127.0.0.3"))
                .withGuard(GuardOptions.defaults())));
        writer = Sdp.on(device);
    }

    @AfterEach
    void close() {
        owned.close();
        assertThat(device.guard().reports()).isEmpty();
    }

    private Socket connect(ServerSocket listener) throws IOException {
        return writer.socketFactory().createSocket(network.serverAddress, listener.getLocalPort());
    }

    private static void write(Socket socket, int step) throws IOException {
        for (int at = 0; at < DATA.length; at += step) {
            socket.getOutputStream().write(DATA, at, step);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {100, 1000, 5000, 200_000})
    void aDeviceThatClosesStraightAfterItsSocketDeliversBeforeAnyRead(int step) throws IOException {
        ServerSocket listener = network.listen();
        try (Socket socket = connect(listener)) {
            write(socket, step);
        }
        device.close();

        assertThat(Arrays.mismatch(listener.accept().getInputStream().readAllBytes(), DATA))
                .isNegative();
    }

    @Test
    void aSocketThatIsLeftOpenEndsInOrder() throws IOException {
        ServerSocket listener = network.listen();
        write(connect(listener), 1000);
        writer.close();

        assertThat(Arrays.mismatch(listener.accept().getInputStream().readAllBytes(), DATA))
                .isNegative();
    }

    /** Only a write that goes on in bulk gets the long receives. */
    @ParameterizedTest
    @ValueSource(ints = {0, 4_000_000})
    void allThatAFullSocketHasAcceptedIsDelivered(int readFirst) throws Exception {
        ServerSocketChannel listener = network.listenByChannel();
        SocketChannel socket = writer.selectorProvider().openSocketChannel();
        socket.connect(listener.getLocalAddress());
        Socket reader = listener.accept().socket();
        ByteBuffer data = ByteBuffer.wrap(random(8_000_000));
        Call<byte[]> first = Call.start(() -> reader.getInputStream().readNBytes(readFirst));
        socket.write(data.limit(readFirst));
        first.result();
        socket.configureBlocking(false);
        // Each receive but two holds data, and the ring is full.
        until(() -> socket.write(data.limit(data.capacity())) == 0
                && data.position() - readFirst == reader.getInputStream().available() + 256 * 1024);
        writer.close();

        assertThat(ByteBuffer.wrap(reader.getInputStream().readAllBytes()))
                .isEqualTo(data.flip().position(readFirst));
    }

    /** Two full ends have next to no credits for each other. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anEndGetsThroughThoughBothDirectionsAreFull(boolean closes) throws IOException {
        ServerSocketChannel listener = network.listenByChannel();
        SocketChannel near = writer.selectorProvider().openSocketChannel();
        near.connect(listener.getLocalAddress());
        SocketChannel far = listener.accept();
        InputStream nearInput = near.socket().getInputStream();
        InputStream farInput = far.socket().getInputStream();
        ByteBuffer sent = ByteBuffer.wrap(random(2_000_000));
        ByteBuffer answered = sent.duplicate();
        near.configureBlocking(false);
        far.configureBlocking(false);
        until(() -> near.write(sent) + far.write(answered) == 0
                && sent.position() == farInput.available() + 256 * 1024
                && answered.position() == nearInput.available() + 256 * 1024);

        if (closes) {
            writer.close();
        } else {
            near.shutdownOutput();
            until(() -> farInput.available() == sent.position());
        }

        far.configureBlocking(true);
        assertThat(ByteBuffer.wrap(farInput.readNBytes(sent.position()))).isEqualTo(sent.flip());
    }

    @Test
    void unreadInputDelaysTheResetUntilTheDataIsThere() throws IOException {
        ServerSocket listener = network.listen();
        Socket socket = connect(listener);
        Socket reader = listener.accept();
        reader.getOutputStream().write(1);
        until(() -> socket.getInputStream().available() == 1);
        write(socket, 1000);
        writer.close();

        assertThat(Arrays.mismatch(reader.getInputStream().readNBytes(DATA.length), DATA))
                .isNegative();
        assertThatThrownBy(reader.getInputStream()::read).hasMessageStartingWith("Connection reset");
    }

    private Socket writeToAStoppedPeer(StoppedPeer peer) throws IOException {
        Socket socket = writer.socketFactory().createSocket();
        socket.connect(peer.address());
        write(socket, 1000);
        return socket;
    }

    private StoppedPeer stoppedPeer() throws IOException {
        return owned.add(new StoppedPeer(provider, new InetSocketAddress(InetAddress.ofLiteral("127.0.0.4"), 0)));
    }

    private static Call<Object> closing(AutoCloseable thing) {
        return Call.blocked(() -> {
            thing.close();
            return thing;
        });
    }

    @Test
    void anInterruptEndsTheWaitWithAFailure() throws Exception {
        Socket socket = writeToAStoppedPeer(stoppedPeer());
        Call<Object> close = closing(writer);

        assertThat(close.interrupt().failure()).hasMessageContaining("interrupted");
        assertThatThrownBy(() -> socket.getOutputStream().write(1)).isInstanceOf(SocketException.class);
    }

    @Test
    void aLingeringCloseThrowsAndIsTheOnlyOneTo() throws Exception {
        StoppedPeer peer = stoppedPeer();
        Socket socket = writeToAStoppedPeer(peer);
        socket.setSoLinger(true, 1000);
        Call<Object> close = closing(socket);
        peer.close();

        assertThat(close.failure()).isInstanceOf(SocketException.class).hasMessageContaining("could not deliver");
        writer.close();
    }

    @Test
    void anEarlierLossIsKeptForTheClose() throws Exception {
        StoppedPeer peer = stoppedPeer();
        writeToAStoppedPeer(peer).close();
        peer.close();
        until(() -> writer.counters().get("connections_open") == 0);

        assertThatThrownBy(writer::close).hasMessageContaining("could not deliver");
        writer.close();
    }

    @Test
    void aLossThatACallHasFailedForIsNotThrownAgain() throws Exception {
        StoppedPeer peer = stoppedPeer();
        Socket socket = writeToAStoppedPeer(peer);
        peer.close();

        assertThatThrownBy(socket.getInputStream()::read).hasMessageStartingWith("Connection reset");
        writer.close();
        assertThat(writer.counters()).containsEntry("undelivered", 0L);
    }
}
