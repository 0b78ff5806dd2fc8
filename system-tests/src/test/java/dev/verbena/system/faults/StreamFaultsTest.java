package dev.verbena.system.faults;

import static dev.verbena.system.faults.Messages.assertFails;
import static dev.verbena.system.faults.Messages.expect;
import static dev.verbena.system.faults.Messages.noise;
import static dev.verbena.system.faults.Messages.roundTrip;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.QueuePairEnd;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What each fault does to an iWARP connection. */
class StreamFaultsTest {
    private static final Duration LONG = Duration.ofHours(1);

    /** On real sockets a time is only ever a lower bound, which no slow machine can break. */
    abstract static class OnAnyNetwork {
        @Test
        void aDelayHoldsEachDirection(Testbed testbed, Pair<Connection> pair) throws RdmaException {
            testbed.setFaults("delay=20ms");
            assertThat(timeOfRoundTrip(testbed, pair)).isGreaterThanOrEqualTo(Duration.ofMillis(40));
        }

        @Test
        void lossReorderingAndDuplicatesLeaveTheDataIntact(Testbed testbed, Pair<Connection> pair) throws Exception {
            testbed.setFaults("loss=1%,reorder=1%,duplicate=1%,seed=7");
            Region source = pair.client().allocate(4 << 20);
            Region target = pair.server().allocate(source.length());
            source.segment().copyFrom(noise(4 << 20));
            RemoteRegion remote =
                    pair.server().share(target, Access.REMOTE_WRITE).remote();
            pair.client().write(source, 0, remote, 0, source.length());
            assertThat(target.segment().mismatch(source.segment())).isEqualTo(-1);
        }

        @Test
        void aShortPartitionOnlyDelays(Testbed testbed, Pair<Connection> pair) throws RdmaException {
            long start = testbed.client().nanoTime();
            testbed.setFaults("partition=0s+100ms");
            roundTrip(pair);
            assertThat(Duration.ofNanos(testbed.client().nanoTime() - start))
                    .isGreaterThanOrEqualTo(Duration.ofMillis(100));
        }

        @Test
        void deadlinesAreKeptInAPartition(Testbed testbed) throws IOException {
            ConnectionOptions options = ConnectionOptions.defaults()
                    .withParameters(ConnectParameters.defaults().withTimeout(Duration.ofMillis(50)));
            try (var listener = testbed.server().listen(new InetSocketAddress(testbed.serverAddress(), 0))) {
                testbed.setFaults("partition=0s+1h");
                assertFails(
                        () -> testbed.client().connect(listener.localAddress(), options),
                        Reason.UNREACHABLE,
                        "did not answer");
            }
        }

        @Test
        void whatIsDelayedStillArrivesAfterAClose(Testbed testbed, Pair<Connection> pair) throws RdmaException {
            testbed.setFaults("delay=20ms");
            pair.client().send(noise(3000));
            pair.client().close();
            expect(pair.server(), noise(3000));
            assertThat(pair.server().receive(noise(1))).isEqualTo(-1);
        }

        @Test
        void aResetEndsBothSides(Testbed testbed, Pair<Connection> pair) throws Exception {
            testbed.setFaults("delay=1ms,reset=100%");
            Future<?> waiting = testbed.start("server", () -> {
                assertFails(() -> pair.server().receive(noise(100)), Reason.CONNECTION_LOST, "reset");
                return null;
            });
            assertFails(() -> sendAndWait(pair), Reason.CONNECTION_LOST, "the fault reset");
            waiting.get();
        }

        @Test
        void theChosenCallFails(Testbed testbed, Pair<Connection> pair) throws RdmaException {
            roundTrip(pair);
            testbed.setFaults("fail=1");
            assertFails(() -> sendAndWait(pair), Reason.CONNECTION_LOST, "the fault fail=1");
        }
    }

    @Nested
    @WithVerbena(simulated = false, settings = "soft.sockets=nio")
    class OnNioSockets extends OnAnyNetwork {}

    @Nested
    @EnabledOnOs(
            value = OS.LINUX,
            architectures = {"amd64", "aarch64"})
    @WithVerbena(simulated = false, settings = "soft.sockets=linux")
    class OnLinuxSockets extends OnAnyNetwork {}

    @Nested
    @WithVerbena
    class Simulated extends OnAnyNetwork {
        @ParameterizedTest
        @CsvSource({"delay=5ms,10", "duplicate=100%,0", "reorder=100%,2", "partition=0s+30s,30000"})
        void aRoundTripTakesJustWhatTheFaultAdds(String faults, long millis, Testbed testbed, Pair<Connection> pair)
                throws RdmaException {
            testbed.setFaults(faults);
            assertThat(timeOfRoundTrip(testbed, pair)).hasMillis(millis);
        }

        @Test
        @WithVerbena(faults = "loss=10%,seed=1")
        void eachLossCostsARetransmissionPause(Testbed testbed, Pair<Connection> pair) throws RdmaException {
            int paused = 0;
            for (int round = 0; round < 500; round++) {
                long millis = timeOfRoundTrip(testbed, pair).toMillis();
                assertThat(millis % 10).isZero();
                paused += millis > 0 ? 1 : 0;
            }
            assertThat(paused).isBetween(60, 150);
        }

        @Test
        @WithVerbena(faults = "loss=100%")
        void aSegmentThatIsAlwaysLostTimesTheConnectionOut(Pair<Connection> pair) {
            assertFails(() -> sendAndWait(pair), Reason.CONNECTION_LOST, "the peer has read nothing");
        }

        @Test
        @WithVerbena(faults = "partition=1s+1h")
        void aLongPartitionTimesAnIdleConnectionOut(Testbed testbed, Pair<Connection> pair) {
            assertFails(() -> pair.client().receive(noise(1), LONG), Reason.CONNECTION_LOST, "the fault partition");
            assertThat(testbed.simulation().elapsed()).hasSeconds(91);
        }

        @Test
        @WithVerbena(faults = "corrupt=100%,seed=1")
        void theDefaultCrcCatchesCorruption(Pair<Connection> pair) throws RdmaException {
            pair.client().send(noise(1000));
            assertFails(() -> pair.server().receive(noise(1000)), Reason.PROTOCOL_ERROR, "wrong CRC");
        }

        @Test
        @WithVerbena(faults = "corrupt=100%,seed=1", settings = "iwarp.crc=false")
        void withoutTheCrcCorruptionReachesTheProgram(Pair<Connection> pair) throws RdmaException {
            pair.client().send(noise(1000));
            var buffer = noise(1000);
            assertThat(pair.server().receive(buffer)).isEqualTo(1000);
            assertThat(buffer.mismatch(noise(1000))).isNotNegative();
        }

        @Test
        @WithVerbena(faults = "delay=1s")
        void aSenderIsHeldUpOnceTheWindowIsFull(Testbed testbed, Pair<QueuePairEnd> pair) throws RdmaException {
            Region target = pair.server().allocate(1 << 20);
            var sends = pair.client().queuePair().sendQueue();
            try (var grant = target.share(Access.REMOTE_WRITE)) {
                sends.write(1, pair.client().allocate(1 << 20), 0, 1 << 20, grant.remote(), 0);
                sends.flush();
                assertThat(pair.client().completions().await(LONG)).isTrue();
            }
            // Four windows of 256 KiB and the headers, of which the last frame's rest is copied aside.
            assertThat(testbed.simulation().elapsed()).isBetween(Duration.ofSeconds(3), Duration.ofSeconds(4));
        }
    }

    private static void sendAndWait(Pair<Connection> pair) throws RdmaException {
        pair.client().send(noise(100));
        pair.client().receive(noise(100), LONG);
    }

    private static Duration timeOfRoundTrip(Testbed testbed, Pair<Connection> pair) throws RdmaException {
        long start = testbed.client().nanoTime();
        roundTrip(pair);
        return Duration.ofNanos(testbed.client().nanoTime() - start);
    }
}
