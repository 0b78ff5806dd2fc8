package dev.verbena.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.nio.ByteBuffer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TcpEndpointTest {
    @AutoClose
    private final SimulatedWorld world =
            new SimulatedWorld(SimulationOptions.seeded(1).withBufferSize(4));

    private final SimulatedHost near = world.addHost("192.0.2.1");
    private final SimulatedHost far = world.addHost("192.0.2.2");
    private TcpListenPort listener;
    private TcpEndpoint client;
    private TcpEndpoint server;

    @BeforeEach
    void connect() throws IOException {
        listener = far.listen(0, 1);
        client = near.connect(listener.localAddress());
        server = listener.accept().orElseThrow();
    }

    @Test
    void aFullBufferHoldsTheWriterUntilTheReaderMakesRoom() throws IOException {
        ByteBuffer source = ByteBuffer.wrap(new byte[] {1, 2, 3, 4, 5, 6});
        assertThat(client.write(source)).isEqualTo(4);
        assertThat(client.isWritable()).isFalse();
        assertThat(client.write(source)).isZero();
        assertThat(read(server, 3)).containsExactly(1, 2, 3);
        assertThat(client.write(source)).isEqualTo(2);
        assertThat(read(server, 9)).containsExactly(4, 5, 6);
        assertThat(server.isReadable()).isFalse();
    }

    @Test
    void aFinFollowsTheDataAndLeavesTheOtherDirectionOpen() throws IOException {
        client.write(ByteBuffer.wrap(new byte[] {1}));
        client.shutdownOutput();
        assertThat(read(server, 9)).containsExactly(1);
        assertThat(server.read(ByteBuffer.allocate(1))).isEqualTo(-1);
        server.write(ByteBuffer.wrap(new byte[] {2}));
        assertThat(read(client, 9)).containsExactly(2);
    }

    @Test
    void aResetDestroysWhatWasNotRead() throws IOException {
        client.write(ByteBuffer.allocate(1));
        client.close(true);
        assertThatThrownBy(() -> read(server, 1)).hasMessage("Connection reset");
        assertThatThrownBy(() -> server.write(ByteBuffer.allocate(1))).hasMessage("Connection reset");
    }

    @Test
    void closingWithUnreadBytesResets() throws IOException {
        server.write(ByteBuffer.allocate(1));
        client.close();
        assertThatThrownBy(() -> read(server, 1)).hasMessage("Connection reset");
    }

    @Test
    void theSecondWriteToAClosedPeerFails() throws IOException {
        client.close();
        assertThat(server.write(ByteBuffer.allocate(1))).isOne();
        assertThatThrownBy(() -> server.write(ByteBuffer.allocate(1))).hasMessage("Broken pipe");
    }

    @Test
    void callersBeyondTheBacklogWaitAndAreRefusedWhenItCloses() throws IOException {
        TcpEndpoint first = near.connect(listener.localAddress());
        TcpEndpoint second = near.connect(listener.localAddress());
        TcpEndpoint third = near.connect(listener.localAddress());
        assertThat(first.finishConnect()).isTrue();
        assertThat(second.finishConnect()).isFalse();
        assertThat(listener.accept()).isPresent();
        assertThat(second.finishConnect()).isTrue();
        listener.close();
        assertThatThrownBy(() -> read(second, 1)).hasMessage("Connection reset");
        assertThatThrownBy(third::finishConnect).isInstanceOf(ConnectException.class);
    }

    @Test
    void aPeerRefusesStaysSilentOrHasNoRoute() throws IOException {
        assertThatThrownBy(near.connect(new InetSocketAddress(far.address(), 1))::finishConnect)
                .isInstanceOf(ConnectException.class);
        assertThat(near.connect(address("192.0.2.3")).finishConnect()).isFalse();
        assertThatThrownBy(() -> near.connect(address("2001:db8::1"))).isInstanceOf(NoRouteToHostException.class);
    }

    @Test
    void aPortIsTakenUntilItsListenerCloses() throws IOException {
        int port = listener.localAddress().getPort();
        assertThatThrownBy(() -> far.listen(port, 1)).isInstanceOf(BindException.class);
        listener.close();
        assertThat(far.listen(port, 1).localAddress()).isEqualTo(listener.localAddress());
    }

    private static InetSocketAddress address(String literal) {
        return new InetSocketAddress(InetAddress.ofLiteral(literal), 1);
    }

    private static byte[] read(TcpEndpoint stream, int most) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate(most);
        byte[] bytes = new byte[stream.read(buffer)];
        buffer.get(0, bytes);
        return bytes;
    }
}
