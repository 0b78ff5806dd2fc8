package dev.verbena.iwarp.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.DeviceOptions;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.testkit.Seeds;
import dev.verbena.testkit.schedule.FaultSchedule;
import dev.verbena.testkit.schedule.FaultSchedule.Outcome;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

class FaultSchedulesTest {
    private static final int RUNS = 300;

    /** scripts/simulate runs this with more seeds. */
    @Test
    void randomWorkSurvivesRandomFaults() {
        Map<String, Long> counts = new TreeMap<>();
        Seeds.forEach(RUNS, seed -> {
            run(seed).counts().forEach((what, count) -> counts.merge(what, count, Long::sum));
            counts.merge("schedules", 1L, Long::sum);
        });
        if (System.getProperty("verbena.runs") != null) {
            counts.forEach((what, count) -> System.out.printf("%,12d  %s%n", count, what));
        }
        if (counts.get("schedules") >= RUNS) {
            assertThat(counts)
                    .containsKeys("SEND done", "WRITE done", "READ done", "unsignalled done", "shared receives done")
                    .containsKeys("Connection messages done", "Connection transfers done", "failed requests")
                    .containsKeys("ended DISCONNECTED", "ended CONNECTION_LOST", "ended PROTOCOL_ERROR")
                    .containsKey("ended UNREACHABLE");
        }
    }

    @Test
    void theSameSeedGivesTheSameRunAndAnotherSeedAnother() {
        Set<String> digests = new HashSet<>();
        for (long seed = 1; seed <= 40; seed++) {
            Outcome outcome = run(seed);
            assertThat(run(seed)).as("seed %d", seed).isEqualTo(outcome);
            digests.add(outcome.digest());
        }
        assertThat(digests).hasSize(40);
    }

    private static Outcome run(long seed) {
        return FaultSchedule.run(new IwarpProvider(), FaultSchedulesTest::configure, seed);
    }

    private static DeviceOptions configure(RandomGenerator random, boolean corrupts) {
        return DeviceOptions.of("iwarp")
                .withSetting("iwarp.crc", String.valueOf(random.nextBoolean() || corrupts))
                .withSetting("iwarp.mpaRevision", random.nextInt(5) == 0 ? "1" : "2")
                .withSetting(
                        "iwarp.rtr", List.of("write", "read", "send", "none").get(random.nextInt(4)));
    }
}
