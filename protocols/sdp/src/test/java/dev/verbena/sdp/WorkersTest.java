package dev.verbena.sdp;

import static java.nio.channels.SelectionKey.OP_READ;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;
import org.junit.jupiter.api.Test;

/** Connections that are dealt over a device's workers. */
@WithVerbena(simulated = false, provider = "iwarp", guard = false)
class WorkersTest {
    @Test
    void aSelectorHearsOfEachWorkersDataWithoutItsTasks(Testbed testbed) throws Exception {
        Device device = testbed.server();
        try (Sdp client = Sdp.on(testbed.client());
                Sdp server = Sdp.on(device);
                Selector selector = server.selectorProvider().openSelector()) {
            ServerSocketChannel listener = server.selectorProvider()
                    .openServerSocketChannel()
                    .bind(new InetSocketAddress(testbed.serverAddress(), 0));
            List<SocketChannel> writers = new ArrayList<>();
            while (writers.size() < 2 * device.workerCount()) {
                SocketChannel writer = client.selectorProvider().openSocketChannel();
                writer.connect(listener.getLocalAddress());
                listener.accept().configureBlocking(false).register(selector, OP_READ, writer);
                writers.add(writer);
            }
            Phaser held = holdTasks(device);
            try {
                for (SocketChannel writer : writers) {
                    Call<Integer> select = Call.blocked(selector::select);
                    writer.write(ByteBuffer.allocate(3));
                    assertThat(select.result()).isOne();
                    var key = selector.selectedKeys().iterator().next();
                    assertThat(key.attachment()).isSameAs(writer);
                    assertThat(((SocketChannel) key.channel()).read(ByteBuffer.allocate(9)))
                            .isEqualTo(3);
                    selector.selectedKeys().clear();
                }
            } finally {
                held.arrive();
            }
        }
    }

    /** Keeps every worker's thread in a task, until the caller arrives. */
    private static Phaser holdTasks(Device device) throws IOException {
        Phaser phaser = new Phaser(device.workerCount() + 1);
        for (int index = 0; index < device.workerCount(); index++) {
            device.worker(index).execute(() -> {
                phaser.arriveAndAwaitAdvance();
                phaser.arriveAndAwaitAdvance();
            });
        }
        phaser.arriveAndAwaitAdvance();
        return phaser;
    }
}
