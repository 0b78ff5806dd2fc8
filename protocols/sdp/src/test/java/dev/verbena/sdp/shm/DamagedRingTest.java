package dev.verbena.sdp.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.common.Closer;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import dev.verbena.soft.net.SharedMemory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A client that writes nonsense into the memory of its own connection. */
class DamagedRingTest {
    /** Where the client's second record has its descriptor, and that descriptor's sequence number. */
    private static final long SECOND_DESCRIPTOR = 256 + 128 + 120;

    private static final long SECOND = 2L << 41;

    /** The values are an offset and a length: an empty record, and one beyond the bulk area. */
    @ParameterizedTest
    @ValueSource(longs = {0, 0xFF_FFFF_FFFFL})
    void bothEndsAreResetAndOtherConnectionsGoOn(long place) throws Exception {
        try (Closer owned = new Closer()) {
            RingStack stack = new RingStack(SelectorProvider.provider());
            BlockingQueue<SocketStream> accepted = new LinkedBlockingQueue<>();
            RingListener listener = stack.listen(InetAddress.getLoopbackAddress(), 2, () -> true, accepted::add);
            owned.add(listener::close);
            InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), listener.port());
            SocketStream bystander = stack.connect(address, Integer.MAX_VALUE);
            SocketStream ofTheBystander = accepted.take();
            SocketChannel doorbell = SocketChannel.open(address);
            SharedMemory memory = RingHandshake.take(doorbell, RingHandshake.TIMEOUT_MILLIS);
            SocketStream client = stack.open(doorbell, memory, true).useOptionsOf(owned.add(new Socket()));
            SocketStream server = accepted.take().useOptionsOf(owned.add(new Socket()));
            List.of(bystander, ofTheBystander, client, server).forEach(stream -> owned.add(stream::reset));
            assertPassesAByte(client, server);

            memory.segment.set(JAVA_LONG, SECOND_DESCRIPTOR, SECOND | place);

            for (SocketStream end : List.of(server, client)) {
                assertThat(end.readyOperations() & SelectionKey.OP_READ).isNotZero();
                assertThatThrownBy(() -> end.read(ByteBuffer.allocate(9), WaitMode.ON_A_CHANNEL))
                        .hasMessage("Connection reset");
                assertThatThrownBy(() -> end.write(ByteBuffer.allocate(1), WaitMode.ON_A_CHANNEL))
                        .hasMessage("Broken pipe");
            }
            assertThat(stack.counters()).containsEntry("malformed", 1L);
            assertPassesAByte(bystander, ofTheBystander);
        }
    }

    private static void assertPassesAByte(SocketStream from, SocketStream to) throws Exception {
        from.write(ByteBuffer.allocate(1), WaitMode.ON_A_CHANNEL);
        assertThat(to.read(ByteBuffer.allocate(9), WaitMode.ON_A_CHANNEL)).isOne();
    }
}
