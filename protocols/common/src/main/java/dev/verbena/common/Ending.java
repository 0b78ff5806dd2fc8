package dev.verbena.common;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** How a server ended, for those who wait for that. Thread-safe. */
public final class Ending {
    private final CountDownLatch ended = new CountDownLatch(1);
    private volatile @Nullable IOException failure;

    public void end() {
        ended.countDown();
    }

    public void fail(IOException cause) {
        failure = cause;
        end();
    }

    /** Returns whether it has ended, and throws if it has failed. */
    public boolean await(Duration limit) throws IOException, InterruptedException {
        boolean over = ended.await(TimeUnit.NANOSECONDS.convert(limit), TimeUnit.NANOSECONDS);
        IOException cause = failure;
        if (cause != null) {
            throw new IOException(cause.getMessage(), cause);
        }
        return over;
    }
}
