package dev.verbena.cli.perf;

import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.RdmaEndpoint;
import java.time.Duration;
import java.util.Optional;

/**
 * One test of {@code perf}. Both ends size their queues and buffers from it alone.
 *
 * @param batch how many requests share one flush
 */
record Workload(PerfOperation operation, boolean latency, long size, int batch, boolean verify) {
    static final long MAX_BYTES = 1L << 30;
    static final int MAX_BATCH = 1024;

    /** Deep enough that a sender of small messages never waits for credit. */
    private static final int MAX_WINDOW = 1024;

    /** More Reads than this would only wait for the Read depth. */
    private static final int MAX_READ_WINDOW = 256;

    private static final int MIN_WINDOW = 4;
    private static final long WINDOW_BYTES = 16 << 20;
    private static final long SLOWEST_BYTES_PER_MILLI = 10_000;

    /** Returns why this cannot be run, in the words of the command line. */
    Optional<String> problem() {
        String most = ByteSizes.format(MAX_BYTES);
        if (size < 1 || size > MAX_BYTES) {
            return Optional.of("--size must be from 1 B to " + most);
        }
        if (batch < 1 || batch > MAX_BATCH) {
            return Optional.of("--batch must be from 1 to " + MAX_BATCH);
        }
        if (latency && batch > 1) {
            return Optional.of("--latency times one message at a time, so leave out --batch");
        }
        if (size * batch > MAX_BYTES) {
            return Optional.of("a batch may hold at most " + most + "; lower --size or --batch");
        }
        if (verify && (buffers() + 1) * size > MAX_BYTES) {
            return Optional.of("--verify would need more than " + most + " of buffers; lower --size or --batch");
        }
        return Optional.empty();
    }

    /** Returns how many messages may be in flight. */
    int window() {
        if (latency) {
            return 1;
        }
        int most = operation == PerfOperation.READ ? MAX_READ_WINDOW : MAX_WINDOW;
        return Math.max(2 * batch, Math.clamp(WINDOW_BYTES / size, MIN_WINDOW, most));
    }

    /** Returns how many buffers messages land in. To be checked, each in flight needs its own, and so does a mark. */
    int buffers() {
        return verify && !latency ? window() + 1 : 1;
    }

    /** Returns whether the client must wait for the server to free a receive or a buffer. */
    boolean usesCredits() {
        return !latency && (operation == PerfOperation.SEND || (operation == PerfOperation.WRITE && verify));
    }

    /** Adds time for a whole window to cross a slow network, since that shows as no progress. */
    Duration stallLimit() {
        return RdmaEndpoint.stallLimit().plusMillis(window() * size / SLOWEST_BYTES_PER_MILLI);
    }

    @Override
    public String toString() {
        return operation
                + (latency ? " latency, " : ", ")
                + ByteSizes.format(size)
                + (batch > 1 ? ", batch " + batch : "")
                + (verify ? ", verified" : "");
    }
}
