package dev.verbena.iwarp.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** An ordinary blocking server and its clients, as threads of a simulation. */
class SimulatedEchoTest {
    private static final int CLIENTS = 3;
    private static final int MESSAGES = 10;

    @Test
    void theSeedAloneDecidesTheOrderInWhichClientsAreServed() throws Exception {
        assertThat(served(1)).hasSize(CLIENTS * MESSAGES).isEqualTo(served(1)).isNotEqualTo(served(2));
    }

    private static List<Long> served(long seed) throws IOException, InterruptedException, ExecutionException {
        List<Long> lengths = new ArrayList<>();
        try (SimulatedWorld world =
                new SimulatedWorld(SimulationOptions.seeded(seed).withTransferLimit(1, 200))) {
            Device server = Bench.open(world.addHost("2001:db8::1"));
            Device clients = Bench.open(world.addHost("2001:db8::2"));
            Listener listener = server.listen(new InetSocketAddress(0));
            List<Future<?>> tasks = new ArrayList<>();
            for (int i = 0; i < CLIENTS; i++) {
                byte[] message = Bytes.noise(100 + i, i);
                tasks.add(world.start("client", () -> call(clients, listener.localAddress(), message)));
            }
            Future<?> serving = world.start("server", () -> {
                listener.serve(connection -> echo(connection, lengths));
                return null;
            });
            assertThat(world.runUntil(() -> tasks.stream().allMatch(Future::isDone), Duration.ofMinutes(1)))
                    .isTrue();
            listener.close();
            world.settle();
            assertThat(serving).isDone();
            for (Future<?> task : tasks) {
                task.get();
            }
            assertThat(world.openSockets()).isZero();
        }
        return lengths;
    }

    private static void echo(Connection connection, List<Long> lengths) throws IOException {
        MemorySegment buffer = MemorySegment.ofArray(new byte[200]);
        for (long length; (length = connection.receive(buffer)) >= 0; ) {
            lengths.add(length);
            connection.send(buffer, 0, length);
        }
    }

    private static Void call(Device device, InetSocketAddress server, byte[] message) throws IOException {
        try (Connection connection = device.connect(server)) {
            for (int i = 0; i < MESSAGES; i++) {
                byte[] answer = new byte[message.length];
                connection.send(MemorySegment.ofArray(message));
                connection.receive(MemorySegment.ofArray(answer));
                assertThat(answer).isEqualTo(message);
            }
        }
        return null;
    }
}
