package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNull;

import dev.verbena.PollSet;
import dev.verbena.sdp.stream.ProcessExit;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectableChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A selector for channels on SDP, and for any of the JDK's. The selecting thread drives the workers of its channels for as long as work keeps
 * coming. Then it hands them back to the device, and sleeps in a selector of the JDK's.
 *
 * <p>Thread-safe. A selection holds this selector's monitor. Any thread reports readiness by adding a key to {@code candidates} and then
 * reading {@code sleeping}, which the selecting thread sets before its last look at the candidates.
 */
final class RoutedSelector extends AbstractSelector {
    final PollSet workers = new PollSet();

    private final Selector jdk;
    private final Set<SelectionKey> keys = ConcurrentHashMap.newKeySet();
    private final Map<SelectionKey, Boolean> selected = new LinkedHashMap<>();

    /** Keys can be taken out, and not put in. */
    private final Set<SelectionKey> publicSelected = selected.keySet();

    /**
     * The keys on SDP that may be ready, each at most once. One that was stays here, since readiness is a state and not an event. A hash
     * set would cost each select as much as it has ever held.
     */
    private final Queue<RoutedKey> candidates = new ConcurrentLinkedQueue<>();

    private final AtomicBoolean wokenUp = new AtomicBoolean();
    private volatile boolean sleeping;
    private volatile @Nullable Selector closer;

    RoutedSelector(SelectorProvider provider, Selector jdk) {
        super(provider);
        this.jdk = jdk;
    }

    @Override
    protected SelectionKey register(AbstractSelectableChannel channel, int operations, @Nullable Object attachment) {
        requireOpen();
        try {
            RoutedKey key = new RoutedKey(this, jdk, channel, operations);
            key.attach(attachment);
            keys.add(key);
            key.review();
            return key;
        } catch (ClosedChannelException e) {
            throw new CancelledKeyException();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The JDK frees a closed channel only as a selector of its own drops the channel's last key. This one does, after ours is gone. */
    Selector closer() throws IOException {
        synchronized (candidates) {
            if (closer == null) {
                closer = jdk.provider().openSelector();
            }
            return closer;
        }
    }

    void onReadinessChanged(RoutedKey key) {
        if (addCandidate(key)) {
            endSleep();
        }
    }

    private void endSleep() {
        if (sleeping) {
            workers.onWoken();
            jdk.wakeup();
        }
    }

    private boolean addCandidate(RoutedKey key) {
        return key.isCandidate.compareAndSet(false, true) && candidates.add(key);
    }

    private void requireOpen() {
        if (!isOpen()) {
            throw new ClosedSelectorException();
        }
    }

    @Override
    public Set<SelectionKey> keys() {
        requireOpen();
        return Collections.unmodifiableSet(keys);
    }

    @Override
    public Set<SelectionKey> selectedKeys() {
        requireOpen();
        return publicSelected;
    }

    @Override
    public int selectNow() throws IOException {
        return selectFor(0, null);
    }

    @Override
    public int selectNow(Consumer<SelectionKey> action) throws IOException {
        return selectFor(0, requireNonNull(action));
    }

    @Override
    public int select(long millis) throws IOException {
        return selectFor(nanosOf(millis), null);
    }

    @Override
    public int select(Consumer<SelectionKey> action, long millis) throws IOException {
        return selectFor(nanosOf(millis), requireNonNull(action));
    }

    private static long nanosOf(long millis) {
        if (millis < 0) {
            throw new IllegalArgumentException("Negative timeout");
        }
        return Math.min(TimeUnit.MILLISECONDS.toNanos(millis == 0 ? Long.MAX_VALUE : millis), Long.MAX_VALUE / 2);
    }

    @Override
    public int select() throws IOException {
        return select(0);
    }

    /** With an action, it leaves the set of selected keys alone. */
    private synchronized int selectFor(long nanos, @Nullable Consumer<SelectionKey> action) throws IOException {
        requireOpen();
        long deadline = System.nanoTime() + nanos;
        synchronized (publicSelected) {
            Map<RoutedKey, Integer> ready = new HashMap<>();
            // The JDK's selector also returns for a wake-up that turns out to be of no interest.
            do {
                deregisterCancelled();
                selectOnce(deadline, ready);
            } while (ready.isEmpty()
                    && !wokenUp.get()
                    && isOpen()
                    && !Thread.currentThread().isInterrupted()
                    && deadline - System.nanoTime() > 0);
            ProcessExit.holdIfExiting();
            wokenUp.set(false);
            deregisterCancelled();
            int count = 0;
            for (Map.Entry<RoutedKey, Integer> one : ready.entrySet()) {
                RoutedKey key = one.getKey();
                if (key.isValid() && key.markReady(one.getValue(), action != null || selected.put(key, true) == null)) {
                    count++;
                    if (action != null) {
                        action.accept(key);
                        requireOpen();
                    }
                }
            }
            return count;
        }
    }

    private void selectOnce(long deadline, Map<RoutedKey, Integer> ready) throws IOException {
        Consumer<SelectionKey> collect = key -> {
            try {
                ready.merge((RoutedKey) key.attachment(), key.readyOps(), (one, other) -> one | other);
            } catch (CancelledKeyException closedMeanwhile) {
                // Its own key follows.
            }
        };
        BooleanSupplier hasNews = () -> selectTcpNow(collect) || !candidates.isEmpty() || wokenUp.get();
        try {
            if (!workers.poll(hasNews, Duration.ofNanos(deadline - System.nanoTime()))) {
                sleep(deadline, collect);
            }
        } catch (UncheckedIOException e) {
            throw e.getCause();
        }
        for (int left = candidates.size(); left > 0; left--) {
            RoutedKey key = candidates.remove();
            key.isCandidate.set(false);
            int operations = key.poll();
            if (operations != 0) {
                ready.put(key, operations);
                addCandidate(key);
            }
        }
    }

    private boolean selectTcpNow(Consumer<SelectionKey> collect) {
        try {
            return !jdk.keys().isEmpty() && jdk.selectNow(collect) > 0;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void sleep(long deadline, Consumer<SelectionKey> collect) throws IOException {
        long millis = Math.ceilDiv(deadline - System.nanoTime(), 1_000_000);
        if (millis <= 0) {
            return;
        }
        workers.beginSleep();
        sleeping = true;
        try {
            if (candidates.isEmpty() && !wokenUp.get()) {
                jdk.select(collect, millis);
            }
        } finally {
            sleeping = false;
            workers.endSleep();
        }
    }

    private void deregisterCancelled() throws IOException {
        List<SelectionKey> cancelled;
        synchronized (cancelledKeys()) {
            cancelled = List.copyOf(cancelledKeys());
            cancelledKeys().clear();
        }
        cancelled.forEach(this::remove);
        if (!cancelled.isEmpty()) {
            // Only now may the channels register again. What is ready shows in the next selection too.
            jdk.selectNow(_ -> {});
            if (closer != null) {
                closer.selectNow();
            }
        }
    }

    private void remove(SelectionKey key) {
        RoutedKey own = (RoutedKey) key;
        deregister(own);
        own.release();
        keys.remove(own);
        selected.remove(own);
    }

    @Override
    public Selector wakeup() {
        wokenUp.set(true);
        endSleep();
        return this;
    }

    @Override
    protected void implCloseSelector() throws IOException {
        wakeup();
        synchronized (this) {
            List.copyOf(keys).forEach(this::remove);
            candidates.clear();
            jdk.close();
            if (closer != null) {
                closer.close();
            }
        }
    }
}
