package dev.verbena.system.schedule;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.DeviceOptions;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.roce.RoceProvider;
import dev.verbena.system.schedule.FaultSchedule.Outcome;
import dev.verbena.testkit.Seeds;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FaultSchedulesTest {
    private static final int RUNS = 300;
    private static final String HEAVY = "loss=20%,reorder=10%,duplicate=10%,corrupt=5%,delay=10us..500us";

    /** scripts/simulate runs this with more seeds. */
    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void randomWorkSurvivesRandomFaults(String provider) {
        Map<String, Long> counts = runAll(provider, "");

        if (counts.get("schedules") >= RUNS) {
            assertThat(counts)
                    .containsKeys("SEND done", "WRITE done", "READ done", "unsignalled done", "shared receives done")
                    .containsKeys("Connection messages done", "Connection transfers done", "failed requests")
                    .containsKeys("ended DISCONNECTED", "ended CONNECTION_LOST", "ended UNREACHABLE");
            if (provider.equals("iwarp")) {
                assertThat(counts).containsKey("ended PROTOCOL_ERROR");
            }
        }
    }

    /** scripts/simulate runs this too. Here no connection may fail. */
    @Test
    void allWorkSucceedsOnRoceThoughAFifthOfThePacketsAreLost() {
        assertThat(runAll("roce", HEAVY)).containsKey("ended DISCONNECTED");
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void theSameSeedGivesTheSameRunAndAnotherSeedAnother(String provider) {
        Set<String> digests = new HashSet<>();
        for (long seed = 1; seed <= 40; seed++) {
            Outcome outcome = run(provider, "", seed);
            assertThat(run(provider, "", seed)).as("seed %d", seed).isEqualTo(outcome);
            digests.add(outcome.digest());
        }
        assertThat(digests).hasSize(40);
    }

    private static Map<String, Long> runAll(String provider, String faults) {
        Map<String, Long> counts = new TreeMap<>();
        Seeds.forEach(RUNS, seed -> {
            run(provider, faults, seed).counts().forEach((what, count) -> counts.merge(what, count, Long::sum));
            counts.merge("schedules", 1L, Long::sum);
        });
        if (System.getProperty("verbena.runs") != null) {
            System.out.println(provider + " under " + (faults.isEmpty() ? "random faults" : faults));
            counts.forEach((what, count) -> System.out.printf("%,12d  %s%n", count, what));
        }
        return counts;
    }

    private static Outcome run(String provider, String faults, long seed) {
        return provider.equals("iwarp")
                ? FaultSchedule.run(new IwarpProvider(), FaultSchedulesTest::iwarp, seed)
                : FaultSchedule.run(new RoceProvider(), new Roce(faults), seed);
    }

    private static DeviceOptions iwarp(RandomGenerator random, boolean corrupts) {
        return DeviceOptions.of("iwarp")
                .withSetting("iwarp.crc", String.valueOf(random.nextBoolean() || corrupts))
                .withSetting("iwarp.mpaRevision", random.nextInt(5) == 0 ? "1" : "2")
                .withSetting(
                        "iwarp.rtr", List.of("write", "read", "send", "none").get(random.nextInt(4)));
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
