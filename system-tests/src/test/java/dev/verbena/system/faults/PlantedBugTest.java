package dev.verbena.system.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.soft.SoftDevice;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.system.schedule.FaultSchedule;
import dev.verbena.testkit.Seeds;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The schedules find bugs that lie dormant until a rare fault, and the seed that they print shows each again. */
class PlantedBugTest {
    enum Bug {
        /** Takes a reset for the end of the stream. */
        RESET_LOOKS_LIKE_AN_END("was sent and never arrived, yet the connection ended in order"),
        /** Forgets to close a stream that was reset, so that the network goes on reporting it. */
        RESET_LEAKS_THE_STREAM("a device spins"),
        /** Loses one completion once a stream was reset. */
        RESET_LOSES_A_COMPLETION("never completed"),
        /** Leaves a timer running once a stream was reset. */
        RESET_LEAKS_A_TIMER("a timer still runs"),
        /** After a second of silence, repeats a byte of a long read in place of the next. */
        PAUSE_REPEATS_A_BYTE("damaged");

        private final String symptom;

        Bug(String symptom) {
            this.symptom = symptom;
        }
    }

    @ParameterizedTest
    @EnumSource
    void theSchedulesFindItAndTheSeedReplaysIt(Bug bug) {
        List<Long> tried = new ArrayList<>();
        String found = failure(bug, null, tried);
        assertThat(found).contains(bug.symptom);
        assertThat(tried).as("the seeds before it pass").hasSizeGreaterThan(1);

        String seed = found.replaceAll("(?s).*replay it with -Dverbena.seed=(\\d+).*", "$1");
        tried.clear();
        assertThat(failure(bug, seed, tried)).isEqualTo(found);
        assertThat(tried).containsExactly(Long.valueOf(seed));
        FaultSchedule.run(new IwarpProvider(), PlantedBugTest::configure, tried.getFirst());
    }

    private static String failure(Bug bug, String onlySeed, List<Long> tried) {
        Seeds.Scenario scenario = seed -> {
            tried.add(seed);
            FaultSchedule.run(new BuggyProvider(bug), PlantedBugTest::configure, seed);
        };
        AssertionError failure = Properties.with(
                "verbena.seed",
                onlySeed,
                () -> catchThrowableOfType(AssertionError.class, () -> Seeds.forEach(1000, scenario)));
        assertThat(failure).as("the bug is found").isNotNull();
        return failure.getMessage();
    }

    private static DeviceOptions configure(RandomGenerator random, boolean corrupts) {
        return DeviceOptions.of("iwarp")
                .withSetting("iwarp.crc", String.valueOf(random.nextBoolean() || corrupts))
                .withSetting("iwarp.mpaRevision", random.nextInt(5) == 0 ? "1" : "2")
                .withSetting(
                        "iwarp.rtr", List.of("write", "read", "send", "none").get(random.nextInt(4)));
    }

    private static final class BuggyProvider implements SoftProvider {
        private final IwarpProvider real = new IwarpProvider();
        private final Bug bug;

        BuggyProvider(Bug bug) {
            this.bug = bug;
        }

        @Override
        public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events, Network network)
                throws RdmaException {
            BuggyNetwork buggy = new BuggyNetwork(network, bug);
            buggy.device = (SoftDevice) real.open(options, events, buggy);
            return bug == Bug.RESET_LOSES_A_COMPLETION
                    ? ForgetfulQueue.plantIn(buggy.device, () -> buggy.sawReset)
                    : buggy.device;
        }

        @Override
        public int spiVersion() {
            return real.spiVersion();
        }

        @Override
        public String name() {
            return real.name();
        }

        @Override
        public String description() {
            return real.description();
        }

        @Override
        public List<DeviceInfo> devices() {
            return real.devices();
        }
    }

    private static final class BuggyNetwork extends WrappedNetwork {
        private final Bug bug;
        private SoftDevice device;
        private boolean sawReset;

        BuggyNetwork(Network inner, Bug bug) {
            super(inner);
            this.bug = bug;
        }

        @Override
        protected Network wrapSibling(Network sibling) {
            return new WrappedNetwork(sibling) {
                @Override
                protected Network wrapSibling(Network next) {
                    return BuggyNetwork.this.wrapSibling(next);
                }

                @Override
                protected ByteStream wrap(ByteStream stream, boolean accepted) {
                    return BuggyNetwork.this.wrap(stream, accepted);
                }
            };
        }

        @Override
        protected ByteStream wrap(ByteStream stream, boolean accepted) {
            return new BuggyStream(stream, this);
        }
    }

    private static final class BuggyStream implements ByteStream {
        private final ByteStream inner;
        private final BuggyNetwork network;
        private final Bug bug;
        private final SoftDevice device;
        private long lastRead;
        private boolean wasReset;

        BuggyStream(ByteStream inner, BuggyNetwork network) {
            this.inner = inner;
            this.network = network;
            bug = network.bug;
            device = network.device;
            lastRead = device.firstWorker().now();
        }

        @Override
        public int read(IoVector into) throws IOException {
            try {
                int count = inner.read(into);
                long now = device.firstWorker().now();
                if (bug == Bug.PAUSE_REPEATS_A_BYTE && count > 200 && now - lastRead > 1_000_000_000) {
                    byte[] start = new byte[101];
                    into.copyTo(0, start, 0, start.length);
                    start[100] = start[99];
                    into.fillFrom(start, 0, start.length);
                }
                lastRead = now;
                return count;
            } catch (IOException e) {
                if (bug == Bug.RESET_LOOKS_LIKE_AN_END && e.getMessage().contains("reset")) {
                    return -1;
                }
                wasReset = e.getMessage().contains("the fault reset");
                network.sawReset |= wasReset;
                throw e;
            }
        }

        @Override
        public void close(boolean reset) {
            if (wasReset && bug == Bug.RESET_LEAKS_A_TIMER) {
                device.firstWorker()
                        .locked(() -> device.firstWorker().newTimer(() -> {}).start(Duration.ofHours(1)));
            }
            if (!wasReset || bug != Bug.RESET_LEAKS_THE_STREAM) {
                inner.close(reset);
            }
        }

        @Override
        public int write(IoVector from) throws IOException {
            return inner.write(from);
        }

        @Override
        public void leave() {
            inner.leave();
        }

        @Override
        public void join(Network target) throws IOException {
            inner.join(target);
        }

        @Override
        public void setHandler(Handler handler) {
            inner.setHandler(handler);
        }

        @Override
        public void watchWritable(boolean watch) {
            inner.watchWritable(watch);
        }

        @Override
        public boolean finishConnect() throws IOException {
            return inner.finishConnect();
        }

        @Override
        public int unacknowledgedBytes() {
            return inner.unacknowledgedBytes();
        }

        @Override
        public void shutdownOutput() throws IOException {
            inner.shutdownOutput();
        }

        @Override
        public InetSocketAddress localAddress() {
            return inner.localAddress();
        }

        @Override
        public InetSocketAddress remoteAddress() {
            return inner.remoteAddress();
        }
    }
}
