package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class FullHeapTest {
    @Test
    void aCrashIsReportedOnceThereIsRoomAndTheThreadGoesOn() throws Exception {
        Starved device = new Starved();
        Network network = new NioNetwork();
        try {
            network.startBackground("test", device);

            assertThat(device.resumed).succeedsWithin(Duration.ofMinutes(1)).isEqualTo(2);
        } finally {
            network.close();
        }
    }

    /** Runs out of memory in its first turn, and again in the first report of that. */
    private static final class Starved implements Poller.Background {
        final CompletableFuture<Integer> resumed = new CompletableFuture<>();
        private int reports;

        @Override
        public int work() {
            if (reports == 0) {
                throw new OutOfMemoryError("in a turn");
            }
            resumed.complete(reports);
            return 0;
        }

        @Override
        public void onCrash(Throwable cause) {
            if (++reports == 1) {
                throw new OutOfMemoryError("in the report");
            }
        }

        @Override
        public long standbyNanosLeft() {
            return 0;
        }

        @Override
        public long beginWait() {
            return Duration.ofSeconds(1).toNanos();
        }

        @Override
        public void endWait() {}
    }
}
