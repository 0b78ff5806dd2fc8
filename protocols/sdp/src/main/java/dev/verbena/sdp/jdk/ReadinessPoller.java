package dev.verbena.sdp.jdk;

import dev.verbena.PollSet;
import dev.verbena.Worker;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Finds the ready keys of a {@link RoutedSelector}. It polls the rings and drives the workers of the moved channels for as long as work keeps coming. Then
 * it asks the rings for doorbells, hands the workers back to their device, and sleeps in the JDK's selector. Without busy moved channels it only does the last.
 *
 * <p>One thread at a time finds keys. Any thread reports readiness by adding a key to {@code candidates} and then reading {@code sleeping}, which the
 * selecting thread sets before its last look at the candidates.
 */
final class ReadinessPoller {
    /** While rings are polled and TCP is quiet, the JDK's selector is asked only this often, since that takes a system call. */
    private static final long JDK_INTERVAL_NANOS = 20_000;

    /** How long after its last event TCP is expected to have more. */
    private static final long TCP_BUSY_NANOS = 200_000;

    /** A ring that has been quiet for this long is left to its doorbell, so idle channels cost a busy selector nothing. */
    private static final long QUIET_RING_NANOS = 10_000_000;

    /** A longer wait needs no timer. */
    private static final long FOREVER_MILLIS = Integer.MAX_VALUE;

    /** The keys with {@link RoutedKey#found} operations. */
    final List<RoutedKey> ready = new ArrayList<>();

    private final Selector jdk;
    private final PollSet workers = new PollSet();
    private final AtomicInteger keysOnWorkers = new AtomicInteger();

    /** The moved keys that may have become ready, each at most once. */
    private final Queue<RoutedKey> candidates = new ConcurrentLinkedQueue<>();

    /** Those that are looked at in each pass. One that was ready stays, since readiness is a state and not an event. */
    private final List<RoutedKey> polled = new ArrayList<>();

    private final BooleanSupplier hasNews = this::look;
    private final Consumer<SelectionKey> onJdkKey = this::onJdkKeyReady;
    private volatile boolean sleeping;
    private volatile boolean wokenUp;
    private boolean isFirstLook;
    private long now = System.nanoTime();
    private long jdkAskedAt = now - JDK_INTERVAL_NANOS;
    private long tcpBusyAt = now - TCP_BUSY_NANOS;

    ReadinessPoller(Selector jdk) {
        this.jdk = jdk;
    }

    void addWorker(Worker worker) {
        workers.add(worker);
        keysOnWorkers.incrementAndGet();
    }

    void removeWorker(Worker worker) {
        workers.remove(worker);
        keysOnWorkers.decrementAndGet();
    }

    void onReadinessChanged(RoutedKey key) {
        if (key.isCandidate.compareAndSet(false, true)) {
            candidates.add(key);
            endSleep();
        }
    }

    void wakeUp() {
        wokenUp = true;
        endSleep();
    }

    boolean isWokenUp() {
        return wokenUp;
    }

    void clearWakeUp() {
        if (wokenUp) {
            wokenUp = false;
        }
    }

    private void endSleep() {
        if (sleeping) {
            workers.onWoken();
            jdk.wakeup();
        }
    }

    /** Adds to {@link #ready}. It may return early with nothing. */
    void find(long deadline) throws IOException {
        try {
            isFirstLook = true;
            if ((keysOnWorkers.get() > 0 || !polled.isEmpty() || !candidates.isEmpty())
                    && workers.poll(hasNews, Duration.ofNanos(deadline - System.nanoTime()))) {
                return;
            }
        } catch (UncheckedIOException e) {
            throw e.getCause();
        }
        long millis = Math.ceilDiv(deadline - System.nanoTime(), 1_000_000);
        if (millis > 0) {
            sleep(millis);
        } else {
            askJdk();
        }
        now = System.nanoTime();
        jdkAskedAt = now;
        pollKeys(QUIET_RING_NANOS);
    }

    private boolean look() {
        now = System.nanoTime();
        pollKeys(QUIET_RING_NANOS);
        // A first look that finds nothing is often followed by a sleep, which asks anyway.
        boolean maySleepNext = isFirstLook && ready.isEmpty() && !wokenUp;
        isFirstLook = false;
        if (!maySleepNext && (now - jdkAskedAt >= JDK_INTERVAL_NANOS || now - tcpBusyAt < TCP_BUSY_NANOS)) {
            jdkAskedAt = now;
            try {
                askJdk();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            if (!candidates.isEmpty()) {
                pollKeys(QUIET_RING_NANOS);
            }
        }
        return !ready.isEmpty() || wokenUp;
    }

    private void askJdk() throws IOException {
        if (!jdk.keys().isEmpty()) {
            jdk.selectNow(onJdkKey);
        }
    }

    private void sleep(long millis) throws IOException {
        workers.beginSleep();
        sleeping = true;
        try {
            pollKeys(0);
            if (ready.isEmpty() && candidates.isEmpty() && !wokenUp) {
                jdk.select(onJdkKey, millis < FOREVER_MILLIS ? millis : 0);
            } else {
                askJdk();
            }
        } finally {
            sleeping = false;
            workers.endSleep();
        }
    }

    private void onJdkKeyReady(SelectionKey inner) {
        // Otherwise a doorbell would have this thread wake itself.
        sleeping = false;
        RoutedKey key = (RoutedKey) inner.attachment();
        int operations = key.onJdkKeyReady(inner);
        if (operations != 0) {
            tcpBusyAt = System.nanoTime();
            onFound(key, operations);
        }
    }

    /** Looks at the polled keys, and stops polling those that have been quiet for a time. Their watchers will bring them back. */
    private void pollKeys(long quietNanos) {
        for (RoutedKey key; (key = candidates.poll()) != null; ) {
            key.isCandidate.set(false);
            key.readyAt = now;
            if (!key.isPolled) {
                key.isPolled = true;
                polled.add(key);
            }
        }
        int kept = 0;
        for (int index = 0; index < polled.size(); index++) {
            RoutedKey key = polled.get(index);
            boolean isLastLook = !key.hasDoorbell() || now - key.readyAt >= quietNanos;
            if (isLastLook) {
                key.requestDoorbell();
            }
            int operations = key.poll();
            key.isPolled = operations != 0 || !isLastLook;
            if (operations != 0) {
                key.readyAt = now;
                onFound(key, operations);
            }
            if (key.isPolled) {
                polled.set(kept++, key);
            }
        }
        while (polled.size() > kept) {
            polled.removeLast();
        }
    }

    private void onFound(RoutedKey key, int operations) {
        if (key.found == 0) {
            ready.add(key);
        }
        key.found |= operations;
    }

    /** Forgets what was found. */
    void clearReady() {
        workers.onWork(ready.size());
        for (int index = 0; index < ready.size(); index++) {
            ready.get(index).found = 0;
        }
        ready.clear();
    }

    void clear() {
        candidates.clear();
        polled.clear();
    }
}
