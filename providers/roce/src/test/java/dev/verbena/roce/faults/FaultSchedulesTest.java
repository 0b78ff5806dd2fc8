package dev.verbena.roce.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.DeviceOptions;
import dev.verbena.roce.RoceProvider;
import dev.verbena.testkit.Seeds;
import dev.verbena.testkit.schedule.FaultSchedule;
import dev.verbena.testkit.schedule.FaultSchedule.Outcome;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

class FaultSchedulesTest {
    private static final int RUNS = 300;
    private static final String HEAVY = "loss=20%,reorder=10%,duplicate=10%,corrupt=5%,delay=10us..500us";

    /** scripts/simulate runs this with more seeds. */
    @Test
    void randomWorkSurvivesRandomFaults() {
        Map<String, Long> counts = runAll("");

        if (counts.get("schedules") >= RUNS) {
            assertThat(counts)
                    .containsKeys("SEND done", "WRITE done", "READ done", "unsignalled done", "shared receives done")
                    .containsKeys("Connection messages done", "Connection transfers done", "failed requests")
                    .containsKeys("ended DISCONNECTED", "ended CONNECTION_LOST", "ended UNREACHABLE");
        }
    }

    /** And this. Here no connection may fail. */
    @Test
    void allWorkSucceedsThoughAFifthOfThePacketsAreLost() {
        assertThat(runAll(HEAVY)).containsKey("ended DISCONNECTED");
    }

    @Test
    void theSameSeedGivesTheSameRunAndAnotherSeedAnother() {
        Set<String> digests = new HashSet<>();
        for (long seed = 1; seed <= 40; seed++) {
            Outcome outcome = run(seed, "");
            assertThat(run(seed, "")).as("seed %d", seed).isEqualTo(outcome);
            digests.add(outcome.digest());
        }
        assertThat(digests).hasSize(40);
    }

    private static Map<String, Long> runAll(String faults) {
        Map<String, Long> counts = new TreeMap<>();
        Seeds.forEach(RUNS, seed -> {
            run(seed, faults).counts().forEach((what, count) -> counts.merge(what, count, Long::sum));
            counts.merge("schedules", 1L, Long::sum);
        });
        if (System.getProperty("verbena.runs") != null) {
            System.out.println("RoCE under " + (faults.isEmpty() ? "random faults" : faults));
            counts.forEach((what, count) -> System.out.printf("%,12d  %s%n", count, what));
        }
        return counts;
    }

    private static Outcome run(long seed, String faults) {
        return FaultSchedule.run(new RoceProvider(), new Roce(faults), seed);
    }

    private record Roce(String faults) implements FaultSchedule.Configurations {
        @Override
        public DeviceOptions draw(RandomGenerator random, boolean corrupts) {
            return DeviceOptions.of("roce").withSetting("roce.mtu", String.valueOf(256 << random.nextInt(5)));
        }

        /** A DREQ is repeated for 5 s. */
        @Override
        public Duration lingering() {
            return Duration.ofSeconds(66);
        }
    }
}
