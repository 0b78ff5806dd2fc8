package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.channels.SelectionKey.OP_ACCEPT;
import static java.nio.channels.SelectionKey.OP_CONNECT;
import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.testkit.Pair;
import java.io.IOException;
import java.net.ConnectException;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.NoConnectionPendingException;
import java.nio.channels.NotYetBoundException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.Pipe;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What channels and selectors promise, on the JDK's TCP as on SDP. */
@ParameterizedClass
@MethodSource("dev.verbena.sdp.Network#kinds")
class ChannelContractTest {
    @Parameter
    String kind;

    private Network network;
    private SocketChannel near;
    private SocketChannel far;
    private Selector selector;

    @BeforeEach
    void connect() throws IOException {
        network = new Network(kind);
        Pair<SocketChannel> pair = network.channelPair();
        near = pair.client();
        far = pair.server();
        selector = network.own(network.clientChannels().openSelector());
    }

    @AfterEach
    void close() {
        network.close();
    }

    private SelectionKey register(SelectableChannel channel, int operations) throws IOException {
        return channel.configureBlocking(false).register(selector, operations);
    }

    private void awaitReady(SelectionKey key, int operations) throws IOException {
        selector.selectedKeys().clear();
        assertThat(selector.select()).isOne();
        assertThat(selector.selectedKeys()).containsExactly(key);
        assertThat(key.readyOps()).isEqualTo(operations);
    }

    private static ByteBuffer fill(SocketChannel from, ByteBuffer into) throws IOException {
        while (into.hasRemaining()) {
            assertThat(from.read(into)).isPositive();
        }
        return into.flip();
    }

    @Test
    void largeDirectBuffersCrossInBothDirectionsAtOnce() throws Exception {
        ByteBuffer data =
                ByteBuffer.allocateDirect(5_000_003).put(random(5_000_003)).flip();
        List<Call<ByteBuffer>> reads = new ArrayList<>();
        for (SocketChannel end : List.of(near, far)) {
            Call.start(() -> end.write(data.duplicate()));
            reads.add(Call.start(() -> fill(end, ByteBuffer.allocateDirect(data.capacity()))));
        }
        for (Call<ByteBuffer> read : reads) {
            assertThat(read.result().mismatch(data)).isNegative();
        }
    }

    @Test
    void scattersAndGathers() throws IOException {
        ByteBuffer data = ByteBuffer.wrap(random(30));
        assertThat(near.write(new ByteBuffer[] {data.slice(0, 10), data.slice(10, 0), data.slice(10, 20)}))
                .isEqualTo(30);
        near.shutdownOutput();
        ByteBuffer copy = ByteBuffer.allocate(31);
        ByteBuffer[] parts = {copy.slice(0, 7), copy.slice(7, 0), copy.slice(7, 24)};
        long total = 0;
        for (long count; (count = far.read(parts)) >= 0; ) {
            total += count;
        }
        assertThat(total).isEqualTo(30);
        assertThat(copy.limit(30)).isEqualTo(data);
    }

    @Test
    void aKeyIsReadableAsLongAsThereIsSomethingToRead() throws IOException {
        SelectionKey key = register(near, OP_READ);
        assertThat(selector.select(10)).isZero();
        assertThat(near.read(ByteBuffer.allocate(1))).isZero();
        far.write(ByteBuffer.allocate(2));
        for (int left = 2; left > 0; left--) {
            awaitReady(key, OP_READ);
            assertThat(selector.selectNow())
                    .as("a key that is still selected is no news")
                    .isZero();
            assertThat(near.read(ByteBuffer.allocate(1))).isOne();
        }
        selector.selectedKeys().clear();
        assertThat(selector.selectNow()).isZero();
        far.close();
        awaitReady(key, OP_READ);
        assertThat(near.read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }

    @Test
    void aReaderThatStopsHoldsItsWriterBack() throws Exception {
        SelectionKey key = register(near, OP_WRITE);
        int written = 0;
        while (selector.select(_ -> {}, 100) > 0) {
            written += near.write(ByteBuffer.allocate(1 << 16));
            assertThat(written).isLessThan(64 << 20);
        }
        int total = written;
        Call<ByteBuffer> read = Call.start(() -> fill(far, ByteBuffer.allocate(total)));
        awaitReady(key, OP_WRITE);
        assertThat(read.result().remaining()).isEqualTo(total).isPositive();
    }

    @Test
    void connectsAndAcceptsWithoutBlocking() throws IOException {
        ServerSocketChannel listener = network.listenByChannel();
        Selector accepting = network.own(network.serverChannels().openSelector());
        listener.configureBlocking(false).register(accepting, OP_ACCEPT);
        assertThat(listener.accept()).isNull();
        SocketChannel client = network.own(network.clientChannels().openSocketChannel());
        SelectionKey key = register(client, OP_CONNECT | OP_READ);
        if (!client.connect(listener.getLocalAddress())) {
            assertThat(client.isConnectionPending()).isTrue();
            awaitReady(key, OP_CONNECT);
            assertThat(client.finishConnect()).isTrue();
        }
        assertThat(accepting.select()).isOne();
        SocketChannel accepted = network.own(listener.accept());
        assertThat(accepted.isBlocking()).isTrue();
        assertThat(accepted.getRemoteAddress()).isEqualTo(client.getLocalAddress());
        accepted.write(ByteBuffer.allocate(1));
        awaitReady(key.interestOps(OP_READ), OP_READ);
    }

    /** Netty fails a connection whose key has said so in vain. */
    @Test
    void finishConnectSucceedsOnceAKeyIsConnectable() throws IOException {
        ServerSocketChannel listener = network.listenByChannel();
        for (int round = 0; round < 40; round++) {
            try (SocketChannel client = network.clientChannels().openSocketChannel()) {
                SelectionKey key = register(client, OP_CONNECT);
                if (!client.connect(listener.getLocalAddress())) {
                    assertThat(client.getRemoteAddress()).isEqualTo(listener.getLocalAddress());
                    while (selector.selectNow(_ -> {}) == 0) {
                        Thread.onSpinWait();
                    }
                    assertThat(key.isConnectable()).isTrue();
                    assertThat(client.finishConnect()).isTrue();
                }
                network.own(listener.accept());
            }
        }
    }

    @Test
    void aConnectGoesOnThoughTheProgramDoesNotLook() throws IOException {
        ServerSocketChannel listener = network.listenByChannel();
        SocketChannel client = network.own(network.clientChannels().openSocketChannel());
        client.configureBlocking(false);
        client.connect(listener.getLocalAddress());

        SocketChannel accepted = network.own(listener.accept());

        client.configureBlocking(true);
        assertThat(client.finishConnect()).isTrue();
        assertThat(accepted.getLocalAddress())
                .isEqualTo(listener.getLocalAddress())
                .isEqualTo(client.getRemoteAddress());
    }

    /** Hadoop's streams do so, and one doorbell serves both. */
    @Test
    void twoSelectorsWaitToReadAndToWriteOneChannel() throws Exception {
        SelectionKey writing = register(near, OP_WRITE);
        int written = 0;
        while (selector.select(_ -> {}, 100) > 0) {
            written += near.write(ByteBuffer.allocate(1 << 18));
        }
        Selector reading = network.own(network.clientChannels().openSelector());
        near.register(reading, OP_READ);
        Call<Integer> readable = Call.blocked(reading::select);
        int total = written;

        Call<Integer> peer = Call.start(() -> {
            fill(far, ByteBuffer.allocate(total));
            return far.write(ByteBuffer.allocate(1));
        });

        awaitReady(writing, OP_WRITE);
        assertThat(readable.result()).isOne();
        assertThat(peer.result()).isOne();
    }

    @Test
    void aChannelBlocksAndSelectsInTurn() throws Exception {
        for (int round = 0; round < 3; round++) {
            Call<Integer> read = Call.blocked(() -> near.read(ByteBuffer.allocate(1)));
            far.write(ByteBuffer.allocate(1));
            assertThat(read.result()).isOne();

            SelectionKey key = register(near, OP_READ);
            Call<Integer> select = Call.blocked(() -> selector.select(_ -> {}));
            far.write(ByteBuffer.allocate(1));
            assertThat(select.result()).isOne();
            assertThat(near.read(ByteBuffer.allocate(1))).isOne();
            key.cancel();
            selector.selectNow();
            near.configureBlocking(true);
        }
    }

    @Test
    void aRefusalShowsAtFinishConnect() throws IOException {
        ServerSocketChannel listener = network.listenByChannel();
        SocketAddress nobody = listener.getLocalAddress();
        listener.close();
        SocketChannel client = network.own(network.clientChannels().openSocketChannel());
        SelectionKey key = register(client, OP_CONNECT | OP_READ);
        assertThatThrownBy(() -> {
                    client.connect(nobody);
                    awaitReady(key, OP_CONNECT | OP_READ);
                    client.finishConnect();
                })
                .isInstanceOf(ConnectException.class);
        assertThat(client.isOpen()).isFalse();
    }

    @Test
    void aResetIsReadableAndThrows() throws IOException {
        SelectionKey key = register(near, OP_READ);
        far.setOption(StandardSocketOptions.SO_LINGER, 0).close();
        awaitReady(key, OP_READ);
        assertThatThrownBy(() -> near.read(ByteBuffer.allocate(1))).isInstanceOf(SocketException.class);
    }

    @Test
    void misuseHasTheJdksExceptions() throws IOException {
        SocketChannel fresh = network.own(network.clientChannels().openSocketChannel());
        ByteBuffer one = ByteBuffer.allocate(1);
        assertThatThrownBy(() -> fresh.read(one)).isInstanceOf(NotYetConnectedException.class);
        assertThatThrownBy(fresh::finishConnect).isInstanceOf(NoConnectionPendingException.class);
        assertThatThrownBy(() -> near.connect(near.getRemoteAddress())).isInstanceOf(AlreadyConnectedException.class);
        assertThatThrownBy(() -> near.read(one.asReadOnlyBuffer())).isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> near.register(selector, OP_READ)).isInstanceOf(IllegalBlockingModeException.class);
        assertThatThrownBy(network.own(network.serverChannels().openServerSocketChannel())::accept)
                .isInstanceOf(NotYetBoundException.class);
        assertThatThrownBy(() -> near.shutdownOutput().write(one)).isInstanceOf(ClosedChannelException.class);
        near.close();
        assertThatThrownBy(() -> near.read(one)).isExactlyInstanceOf(ClosedChannelException.class);
    }

    @Test
    void aCloseOrAnInterruptEndsABlockedCall() throws IOException {
        Call<Integer> read = Call.blocked(() -> near.read(ByteBuffer.allocate(1)));
        near.close();
        assertThat(read.failure()).isExactlyInstanceOf(AsynchronousCloseException.class);
        ServerSocketChannel listener = network.listenByChannel();
        assertThat(Call.blocked(listener::accept).interrupt().failure()).isInstanceOf(ClosedByInterruptException.class);
        assertThat(listener.isOpen()).isFalse();
        SocketChannel writer = network.channelPair().client();
        ByteBuffer large = ByteBuffer.allocateDirect(1 << 20);
        Call<Integer> write = Call.blocked(() -> {
            while (true) {
                writer.write(large.clear());
            }
        });
        assertThat(write.interrupt().failure()).isInstanceOf(ClosedChannelException.class);
        assertThat(writer.isOpen()).isFalse();
    }

    @Test
    void aSelectEndsByWakeUpInterruptAndClose() throws Exception {
        register(near, OP_READ);
        assertThat(selector.wakeup().select()).isZero();
        Thread.currentThread().interrupt();
        assertThat(selector.select()).isZero();
        assertThat(Thread.interrupted()).isTrue();
        Call<Integer> select = Call.blocked(selector::select);
        selector.close();
        assertThat(select.result()).isZero();
        assertThat(near.isRegistered()).isFalse();
    }

    @Test
    void aCancelledKeyLetsItsChannelBlockAndRegisterAgain() throws IOException {
        register(near, OP_WRITE).cancel();
        near.configureBlocking(true);
        assertThat(selector.selectNow()).isZero();
        assertThat(selector.keys()).isEmpty();
        awaitReady(register(near, OP_WRITE), OP_WRITE);
        near.close();
        selector.selectNow();
        assertThat(selector.keys()).isEmpty();
    }

    @Test
    void aSelectorTakesOtherChannelsToo() throws IOException {
        Pipe pipe = network.clientChannels().openPipe();
        register(near, OP_READ);
        SelectionKey key = register(network.own(pipe.source()), OP_READ);
        network.own(pipe.sink()).write(ByteBuffer.allocate(1));
        awaitReady(key, OP_READ);
    }

    @Test
    void aChannelHasASocket() throws IOException {
        Socket socket = near.socket();
        assertThat(socket.getRemoteSocketAddress()).isEqualTo(far.socket().getLocalSocketAddress());
        socket.setSoTimeout(20);
        assertThatThrownBy(socket.getInputStream()::read).isInstanceOf(SocketTimeoutException.class);
        socket.getOutputStream().write(5);
        socket.close();
        assertThat(near.isOpen()).isFalse();
        assertThat(far.socket().getInputStream().readAllBytes()).containsExactly(5);
    }

    @Test
    void aChannelOfTheJdksThatClosesDuringASelectIsFreed() throws Exception {
        Pipe pipe = network.clientChannels().openPipe();
        register(pipe.sink(), 0);
        Call<Integer> select = Call.blocked(selector::select);
        pipe.sink().close();
        selector.wakeup();
        select.result();
        assertThat(network.own(pipe.source()).read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }

    @Test
    void aCloseWithUnreadDataResets() throws IOException {
        far.write(ByteBuffer.allocate(100));
        until(() -> near.socket().getInputStream().available() > 0);
        near.close();
        assertThatThrownBy(() -> far.read(ByteBuffer.allocate(1))).isInstanceOf(SocketException.class);
    }

    @Test
    void aCloseResetsThoughBothDirectionsAreFull() throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(1 << 16);
        for (SocketChannel end : List.of(near, far)) {
            end.configureBlocking(false);
            while (end.write(bytes.clear()) > 0) {
                assertThat(end.isOpen()).isTrue();
            }
        }
        awaitReady(register(near, OP_READ), OP_READ);
        near.close();
        selector.selectNow();
        far.configureBlocking(true);
        assertThatThrownBy(() -> {
                    for (int left = 10_000; left > 0; left--) {
                        far.write(bytes.clear());
                    }
                })
                .isInstanceOf(IOException.class);
    }

    @Test
    void gatheringWritesOfTwoThreadsDoNotMix() throws IOException {
        for (byte[] half : List.of(new byte[] {1}, new byte[] {2})) {
            Call.start(() -> {
                for (int left = 2000; left > 0; left--) {
                    near.write(new ByteBuffer[] {ByteBuffer.wrap(half), ByteBuffer.wrap(half)});
                }
                return half;
            });
        }
        for (ByteBuffer pairs = fill(far, ByteBuffer.allocate(8000)); pairs.hasRemaining(); ) {
            assertThat(pairs.get()).isEqualTo(pairs.get());
        }
    }

    @Test
    void aCloseThatRacesAConnectLeavesNoConnection() throws Exception {
        ServerSocketChannel listener = network.listenByChannel();
        for (int round = 0; round < 20; round++) {
            SocketChannel client = network.clientChannels().openSocketChannel();
            Call<Boolean> connect = Call.start(() -> client.connect(listener.getLocalAddress()));
            for (int spins = round * 1000; spins > 0; spins--) {
                Thread.onSpinWait();
            }
            client.close();
            connect.awaitEnd();
        }
        listener.close();
        until(() -> network.client == null || network.client.counters().get("connections_open") == 1);
        assertThat(near.write(ByteBuffer.allocate(1))).isOne();
    }

    @Test
    void aSelectWithAnActionLeavesTheSelectedKeysAlone() throws IOException {
        SelectionKey key = register(near, OP_WRITE);
        awaitReady(key, OP_WRITE);
        List<SelectionKey> told = new ArrayList<>();
        assertThat(selector.select(told::add)).isOne();
        assertThat(selector.selectedKeys()).containsExactlyElementsOf(told);
    }
}
