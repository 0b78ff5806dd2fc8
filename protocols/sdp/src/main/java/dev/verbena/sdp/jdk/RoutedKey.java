package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.Selectable;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectionKey;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** A channel's registration with a {@link RoutedSelector}. While the channel is not on SDP, a key of the JDK's does the watching. */
final class RoutedKey extends AbstractSelectionKey {
    /** Whether it is in its selector's queue of keys to look at. */
    final AtomicBoolean isCandidate = new AtomicBoolean();

    private final RoutedSelector selector;
    private final SelectableChannel channel;
    private final @Nullable RoutableChannel routed;
    private final SelectionKey inner;
    private final @Nullable SelectionKey last;
    private final Runnable watcher;
    private volatile int interest;
    private volatile int ready;
    private @Nullable Selectable watched;

    RoutedKey(RoutedSelector selector, Selector jdk, SelectableChannel channel, int interest) throws IOException {
        this.selector = selector;
        this.channel = channel;
        this.interest = interest;
        routed = channel instanceof RoutableChannel ours ? ours : null;
        watcher = () -> selector.onReadinessChanged(this);
        inner = (routed == null ? channel : routed.tcp()).register(jdk, 0, this);
        last = routed == null ? channel.register(selector.closer(), 0) : null;
        if (routed != null) {
            routed.keys().add(this);
        }
    }

    /** Follows the channel's route, and the interest. */
    synchronized void review() {
        Selectable sdp = routed == null ? null : routed.sdp();
        if (sdp != null && watched == null && isValid()) {
            // The JDK's channel may want to block again.
            inner.cancel();
            watched = sdp;
            sdp.watchers.add(watcher);
            selector.workers.add(sdp.worker);
        }
        if (sdp != null) {
            watcher.run();
        } else if (inner.isValid()) {
            inner.interestOps(interest);
        }
    }

    /** Returns the operations of interest that SDP is ready for. */
    int poll() {
        Selectable sdp = routed == null ? null : routed.sdp();
        return routed == null || sdp == null || interest == 0 || !isValid()
                ? 0
                : routed.filter(sdp.readyOperations()) & interest;
    }

    /** Returns whether the key counts as updated. */
    boolean markReady(int operations, boolean anew) {
        int before = ready;
        ready = anew ? operations : before | operations;
        return anew || (operations & ~before) != 0;
    }

    /** Lets go of the JDK's key, which keeps its channel from blocking. */
    synchronized void release() {
        inner.cancel();
        if (last != null) {
            last.cancel();
        }
        if (watched != null && watched.watchers.remove(watcher)) {
            selector.workers.remove(watched.worker);
        }
        if (routed != null) {
            routed.keys().remove(this);
        }
    }

    private void requireValid() {
        if (!isValid()) {
            throw new CancelledKeyException();
        }
    }

    @Override
    public SelectableChannel channel() {
        return channel;
    }

    @Override
    public Selector selector() {
        return selector;
    }

    @Override
    public int interestOps() {
        requireValid();
        return interest;
    }

    @Override
    public SelectionKey interestOps(int operations) {
        requireValid();
        if ((operations & ~channel.validOps()) != 0) {
            throw new IllegalArgumentException();
        }
        interest = operations;
        review();
        return this;
    }

    @Override
    public int readyOps() {
        requireValid();
        return ready;
    }
}
