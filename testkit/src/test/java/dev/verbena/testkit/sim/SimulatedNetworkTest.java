package dev.verbena.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.Poller;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SimulatedNetworkTest {
    private static final SimulationOptions OPTIONS = SimulationOptions.seeded(1);

    private final IoVector vector = new IoVector(Arena.ofAuto(), 64);

    @Test
    void transfersAreCutAtSeededLengthsWithinTheLimits() throws IOException {
        assertThat(writeLengths(1)).isEqualTo(writeLengths(1)).isNotEqualTo(writeLengths(2));
        assertThat(writeLengths(1)).containsOnly(2, 3, 4);
    }

    private List<Integer> writeLengths(long seed) throws IOException {
        Rig rig = new Rig(SimulationOptions.seeded(seed).withTransferLimit(2, 4));
        vector.clear();
        vector.stage(64);
        List<Integer> lengths = new ArrayList<>();
        for (int i = 0; i < 50; i++) {
            lengths.add(rig.stream.write(vector));
        }
        return lengths;
    }

    @Test
    void aGatheringStreamScattersIntoNativeMemoryOnly() throws IOException {
        Rig rig = new Rig(OPTIONS);
        MemorySegment memory = Arena.ofAuto().allocate(4);
        vector.stage(1);
        vector.refer(memory, 1, 2);
        rig.peer.write(ByteBuffer.wrap(new byte[] {1, 2, 3, 4}));
        assertThat(rig.stream.read(vector)).isEqualTo(3);
        assertThat(memory.asByteBuffer()).isEqualTo(ByteBuffer.wrap(new byte[] {0, 2, 3, 0}));
        vector.refer(MemorySegment.ofArray(new byte[1]), 0, 1);
        assertThatIllegalArgumentException().isThrownBy(() -> rig.stream.write(vector));
    }

    @Test
    void aStreamThatDoesNotGatherTakesStagedBytesOnly() throws IOException {
        Rig rig = new Rig(OPTIONS.withGathering(false));
        assertThat(rig.network.gathers()).isFalse();
        vector.refer(Arena.ofAuto().allocate(1), 0, 1);
        assertThatIllegalArgumentException().isThrownBy(() -> rig.stream.write(vector));
    }

    @Test
    void aHandlerIsToldForAsLongAsItsConditionLasts() throws IOException {
        Rig rig = new Rig(OPTIONS);
        rig.network.dispatch();
        rig.stream.watchWritable(false);
        assertThat(rig.network.dispatch()).isZero();
        rig.peer.write(ByteBuffer.allocate(1));
        rig.network.dispatch();
        rig.network.dispatch();
        rig.peer.close(true);
        rig.network.dispatch();
        rig.stream.close(false);
        rig.network.dispatch();
        assertThat(rig.told).containsExactly("writable", "readable", "readable", "writable", "readable");
    }

    @Test
    void theClockStopsAtADevicesTimer() throws IOException {
        Rig rig = new Rig(OPTIONS);
        rig.stream.watchWritable(false);
        rig.network.startBackground("device", rig);
        assertThat(rig.world.runUntil(() -> rig.timerFired, Duration.ofHours(1)))
                .isTrue();
        assertThat(rig.world.elapsed()).isEqualTo(Rig.TIMER);
    }

    @Test
    void aDeviceThatNeverServesAReadyStreamIsReported() throws IOException {
        Rig rig = new Rig(OPTIONS);
        rig.network.startBackground("device", rig);
        assertThatIllegalStateException().isThrownBy(rig.world::settle).withMessageContaining("spins");
    }

    @Test
    void closingTheNetworkClosesItsStreams() throws IOException {
        Rig rig = new Rig(OPTIONS);
        rig.network.startBackground("device", rig);
        assertThat(rig.world.openSockets()).isOne();
        rig.network.close();
        assertThat(rig.world.openSockets()).isZero();
        assertThat(rig.peer.read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }

    /** A device with one stream, whose events it only records, and one timer. */
    private static final class Rig implements ByteStream.Handler, Poller.Background {
        static final Duration TIMER = Duration.ofSeconds(7);

        final SimulatedWorld world;
        final Network network;
        final ByteStream stream;
        final TcpEndpoint peer;
        final List<String> told = new ArrayList<>();
        boolean timerFired;

        Rig(SimulationOptions options) throws IOException {
            world = new SimulatedWorld(options);
            SimulatedHost host = world.addHost("192.0.2.1");
            TcpListenPort listener = host.listen(0, 1);
            network = host.newNetwork();
            stream = network.connect(new InetSocketAddress(host.address(), 0), listener.localAddress());
            stream.setHandler(this);
            peer = listener.accept().orElseThrow();
        }

        @Override
        public void onReadable() {
            told.add("readable");
        }

        @Override
        public void onWritable() {
            told.add("writable");
        }

        @Override
        public long standbyNanosLeft() {
            return 0;
        }

        @Override
        public int work() {
            timerFired = world.elapsed().compareTo(TIMER) >= 0;
            return ((SimulatedNetwork) network).dispatch();
        }

        @Override
        public long beginWait() {
            return timerFired ? Long.MAX_VALUE : TIMER.minus(world.elapsed()).toNanos();
        }

        @Override
        public void endWait() {}

        @Override
        public void onCrash(Throwable cause) {
            throw new AssertionError(cause);
        }
    }
}
