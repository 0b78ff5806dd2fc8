package dev.verbena.common;

import static dev.verbena.common.LogLimit.Result.EXCEEDED;
import static dev.verbena.common.LogLimit.Result.LAST_OF_ALL;
import static dev.verbena.common.LogLimit.Result.LAST_OF_HOST;
import static dev.verbena.common.LogLimit.Result.WITHIN;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class LogLimitTest {
    private static final long SECOND = TimeUnit.SECONDS.toNanos(1);

    private final LogLimit limit = new LogLimit(2, 5, TimeUnit.SECONDS);

    private static InetAddress host(int number) {
        return InetAddress.ofLiteral("2001:db8::" + Integer.toHexString(number));
    }

    private List<LogLimit.Result> take(int lines, int host, long nowNanos) {
        return IntStream.range(0, lines)
                .mapToObj(_ -> limit.take(host(host), nowNanos))
                .toList();
    }

    @Test
    void aNoisyHostUsesOnlyItsOwnShare() {
        assertThat(take(1000, 1, 0)).startsWith(WITHIN, LAST_OF_HOST).containsOnlyOnce(WITHIN, LAST_OF_HOST);
        assertThat(take(3, 2, 0)).containsExactly(WITHIN, LAST_OF_HOST, EXCEEDED);
        assertThat(take(2, 3, 0)).containsExactly(LAST_OF_ALL, EXCEEDED);
    }

    @Test
    void manyHostsFillNeitherTheLogNorTheMemory() {
        assertThat(IntStream.range(0, 1000).mapToObj(number -> limit.take(host(number), 0)))
                .filteredOn(result -> result != EXCEEDED)
                .containsExactly(WITHIN, WITHIN, WITHIN, WITHIN, LAST_OF_ALL);
        assertThat(limit.hostsTracked()).isEqualTo(5);
    }

    @Test
    void aPeriodBeginsWithItsFirstLineAndTheNextForgetsAllHosts() {
        take(2, 1, -SECOND);
        take(2, 2, -SECOND);
        assertThat(take(1, 1, 0)).containsExactly(EXCEEDED);
        assertThat(take(2, 1, 1)).containsExactly(WITHIN, LAST_OF_HOST);
        assertThat(limit.hostsTracked()).isOne();
    }

    @Test
    void linesWithoutAHostHaveTheLimitOfAll() {
        assertThat(IntStream.range(0, 6).mapToObj(_ -> limit.take(null, 0)))
                .containsExactly(WITHIN, WITHIN, WITHIN, WITHIN, LAST_OF_ALL, EXCEEDED);
    }
}
