package dev.verbena.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.StreamListener;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Objects;
import org.junit.jupiter.api.Test;

class IdleStreamsTest {
    private static final int STREAMS = 30_000;

    /** Steps that looked at every stream would not finish. */
    @Test
    void idleStreamsCostAStepNothingEvenInAPartition() throws IOException {
        try (SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1))) {
            SimulatedHost near = world.addHost("192.0.2.1");
            SimulatedHost far = world.addHost("192.0.2.2");
            SimulatedNetwork network = far.newNetwork();
            StreamListener listener = network.listen(new InetSocketAddress(far.address(), 7471), 1);
            for (int i = 0; i < STREAMS; i++) {
                near.connect(listener.localAddress());
                ByteStream _ = Objects.requireNonNull(listener.accept());
            }
            world.partition(near, far);

            int told = 0;
            for (int step = 0; step < 2_000_000 && !Thread.currentThread().isInterrupted(); step++) {
                told += network.dispatch();
                world.settle();
            }

            assertThat(told).isZero();
            assertThat(network.openSockets()).isEqualTo(STREAMS + 1);
        }
    }
}
