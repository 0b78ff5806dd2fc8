package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNull;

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
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A selector for moved channels, and for any of the JDK's. Thread-safe. A selection holds this selector's monitor. */
final class RoutedSelector extends AbstractSelector {
    final ReadinessPoller poller;

    private final Selector jdk;
    private final Set<SelectionKey> keys = ConcurrentHashMap.newKeySet();
    private final Map<SelectionKey, Boolean> selected = new LinkedHashMap<>();

    /** Keys can be taken out, and not put in. */
    private final Set<SelectionKey> publicSelected = selected.keySet();

    private boolean isSelecting;
    private volatile @Nullable Selector closer;

    RoutedSelector(SelectorProvider provider, Selector jdk) {
        super(provider);
        this.jdk = jdk;
        poller = new ReadinessPoller(jdk);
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
        synchronized (poller) {
            if (closer == null) {
                closer = jdk.provider().openSelector();
            }
            return closer;
        }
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
        if (isSelecting) {
            throw new IllegalStateException("select in progress");
        }
        isSelecting = true;
        try {
            synchronized (publicSelected) {
                awaitKeys(System.nanoTime() + nanos);
                return report(action);
            }
        } finally {
            poller.clearReady();
            isSelecting = false;
        }
    }

    private void awaitKeys(long deadline) throws IOException {
        // The JDK's selector also returns for a wake-up that turns out to be of no interest.
        do {
            deregisterCancelled();
            poller.find(deadline);
        } while (poller.ready.isEmpty()
                && !poller.isWokenUp()
                && isOpen()
                && !Thread.currentThread().isInterrupted()
                && deadline - System.nanoTime() > 0);
        ProcessExit.holdIfExiting();
        poller.clearWakeUp();
        deregisterCancelled();
    }

    private int report(@Nullable Consumer<SelectionKey> action) {
        int count = 0;
        for (int index = 0; index < poller.ready.size(); index++) {
            RoutedKey key = poller.ready.get(index);
            if (key.isValid() && key.markReady(key.found, action != null || selected.put(key, true) == null)) {
                count++;
                if (action != null) {
                    action.accept(key);
                    requireOpen();
                }
            }
        }
        return count;
    }

    private void deregisterCancelled() throws IOException {
        List<SelectionKey> cancelled;
        synchronized (cancelledKeys()) {
            if (cancelledKeys().isEmpty()) {
                return;
            }
            cancelled = List.copyOf(cancelledKeys());
            cancelledKeys().clear();
        }
        cancelled.forEach(key -> ((RoutedKey) key).release());
        // What is ready shows in the next selection too.
        jdk.selectNow(_ -> {});
        // Only now may the channels register again. Any earlier, a new key would share the JDK's with the old one.
        cancelled.forEach(this::remove);
        if (closer != null) {
            closer.selectNow();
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
        poller.wakeUp();
        return this;
    }

    @Override
    protected void implCloseSelector() throws IOException {
        wakeup();
        synchronized (this) {
            List.copyOf(keys).forEach(this::remove);
            poller.clear();
            jdk.close();
            if (closer != null) {
                closer.close();
            }
        }
    }
}
