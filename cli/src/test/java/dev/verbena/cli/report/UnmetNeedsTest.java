package dev.verbena.cli.report;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.DeviceOptions;
import dev.verbena.cli.Outcome;
import dev.verbena.cli.Run;
import dev.verbena.testkit.fixture.IwarpFixture;
import dev.verbena.testkit.runner.SuiteRunner;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class UnmetNeedsTest {
    /** The lab relies on the status, so that it skips nothing silently. */
    @Test
    void eachIsNotRunWithItsReasonAndFailsAPlainRun() throws IOException {
        String tests = "providerIsListed|ipv6|hugeRegions|queuePairAtTheLimits|longestMessage|messageAboveTheLimit";
        try (Run run = Run.startJvm(SuiteRunner.class, tests + " class:" + SmallHost.class.getName())) {
            Outcome outcome = run.finish();

            assertThat(String.join("\n", outcome.out()))
                    .containsPattern("skip +Connecting.ipv6 .*\n +needs an IPv6 address")
                    .containsPattern("skip +Memory.hugeRegions.* READ .*\n +needs 10272 MiB")
                    .endsWith("1 passed, 0 failed, 7 not run");
            assertThat(outcome.status()).isOne();
        }
    }

    static final class SmallHost extends ProviderSuite {
        @Override
        protected Fixture newFixture() {
            return new IwarpFixture(DeviceOptions.of("iwarp"), 1).limitedTo(1 << 20, true, false);
        }
    }
}
