package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class DatagramQueueTest implements DatagramPort.Receiver {
    private static final UdpAddress PORT = new UdpAddress(InetAddress.getLoopbackAddress(), 1);

    private final List<Integer> heard = new ArrayList<>();

    @Test
    void itKeepsCopiesInOrderUpToItsCapacity() {
        DatagramQueue queue = new DatagramQueue(4);
        Incoming datagram = new Incoming(Arena.ofAuto().allocate(8), PORT).set(PORT, 4, 4, 0);
        for (int round = 0; round < 2; round++) {
            for (int number = 0; number <= DatagramQueue.CAPACITY; number++) {
                datagram.bytes().putInt(4, number);
                assertThat(queue.offer(datagram)).isEqualTo(number < DatagramQueue.CAPACITY);
            }
            heard.clear();
            queue.drainTo(this);
            assertThat(heard)
                    .isEqualTo(
                            IntStream.range(0, DatagramQueue.CAPACITY).boxed().toList());
        }
    }

    @Override
    public void onDatagram(Incoming datagram) {
        heard.add(datagram.bytes().getInt(datagram.offset()));
    }

    @Override
    public void onPause() {}

    @Override
    public void onReset(InetAddress peer) {}
}
