package dev.verbena.system.contract;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Simulation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** One seed gives one digest, wherever the memory lies and however objects hash. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class ReplayTest {
    private static final int BYTES = 256;

    private final String provider;

    ReplayTest(String provider) {
        this.provider = provider;
    }

    @Test
    void aDirectBufferMayLieAnywhere() throws Exception {
        Set<String> digests = new HashSet<>();
        // An allocator aligns to 8 or 16 bytes, so these are all the places in a cache line that it may choose.
        for (int start = 0; start < 64; start += 8) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(2 * BYTES).alignedSlice(64);
            digests.add(run(provider, MemorySegment.ofBuffer(buffer.slice(start, BYTES))));
        }
        assertThat(digests).hasSize(1);
    }

    @Test
    void everyKindOfMemoryGivesTheSameRun(@TempDir Path directory) throws Exception {
        try (Arena arena = Arena.ofShared();
                FileChannel file = FileChannel.open(
                        directory.resolve("mapped"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE)) {
            assertThat(run(provider, arena.allocate(BYTES, 4096)))
                    .isEqualTo(run(provider, arena.allocate(BYTES, 8)))
                    .isEqualTo(run(provider, file.map(FileChannel.MapMode.READ_WRITE, 40, BYTES, arena)));
        }
    }

    @Test
    void anotherJvmWithOtherHashCodesGivesTheSameRun() throws Exception {
        Process child = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:+UnlockExperimentalVMOptions",
                        // Every identity hash is 1.
                        "-XX:hashCode=2",
                        "-XX:TieredStopAtLevel=1",
                        "-Xmx128m",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Child.class.getName(),
                        provider)
                .redirectErrorStream(true)
                .start();
        try {
            String output = new String(child.getInputStream().readAllBytes(), UTF_8);
            assertThat(output.lines()).contains(runOnDirectBuffer(provider));
        } finally {
            child.destroyForcibly();
        }
    }

    private static String runOnDirectBuffer(String provider) throws Exception {
        return run(provider, MemorySegment.ofBuffer(ByteBuffer.allocateDirect(BYTES)));
    }

    /** Threads write to and read from shared memory under faults. Then the device wakes idle threads by closing. */
    private static String run(String provider, MemorySegment memory) throws Exception {
        try (Simulation simulation = new Simulation(7)) {
            Host near = simulation.addHost("192.0.2.1");
            Host far = simulation.addHost("192.0.2.2");
            near.setFaults("delay=1ms..5ms,loss=2%");
            Device server = far.open(provider);
            Listener listener = server.listen(new InetSocketAddress(far.address(), 7471));
            Future<Connection> accepted = simulation.start("server", listener::accept);
            Connection client = near.open(provider).connect(listener.localAddress());
            Region shared = accepted.get().domain().registerUnchecked(memory);
            RemoteRegion remote =
                    shared.share(Access.REMOTE_READ, Access.REMOTE_WRITE).remote();
            List<Future<?>> tasks = new ArrayList<>();
            for (int i = 0; i < 8; i++) {
                long offset = (long) i * Long.BYTES;
                tasks.add(simulation.start("writer", () -> writeAndReadBack(client, remote, offset)));
                EventQueue idle = server.createEventQueue();
                var _ = simulation.start("idler", () -> idle.await(Duration.ofDays(1)));
            }
            for (Future<?> task : tasks) {
                task.get();
            }
            client.close();
            accepted.get().close();
            shared.close();
            listener.close();
            server.close();
            simulation.runFor(Duration.ZERO);
            return simulation.digest();
        }
    }

    private static long writeAndReadBack(Connection client, RemoteRegion remote, long offset) throws RdmaException {
        Region local = client.allocate(2 * Long.BYTES);
        local.segment().set(JAVA_LONG, 0, offset + 1);
        client.write(local, 0, remote, offset, Long.BYTES);
        client.read(remote, offset, local, Long.BYTES, Long.BYTES);
        assertThat(local.segment().get(JAVA_LONG, Long.BYTES)).isEqualTo(offset + 1);
        return offset;
    }

    /** Prints the digest for the provider that its argument names. */
    static final class Child {
        private Child() {}

        public static void main(String[] arguments) throws Exception {
            System.out.println(runOnDirectBuffer(arguments[0]));
        }
    }
}
