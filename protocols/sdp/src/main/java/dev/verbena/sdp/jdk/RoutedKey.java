package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.Selectable;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectionKey;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** A channel's registration with a {@link RoutedSelector}. While the channel is not moved, a key of the JDK's does the watching. */
final class RoutedKey extends AbstractSelectionKey {
    /** Whether it is in its selector's queue of keys to look at. */
    final AtomicBoolean isCandidate = new AtomicBoolean();

    // The selecting thread's own.
    boolean isPolled;
    long readyAt;
    int found;

    private final RoutedSelector selector;
    private final Selector jdk;
    private final SelectableChannel channel;
    private final @Nullable RoutableChannel routed;
    private final @Nullable SelectionKey tcpKey;
    private final @Nullable SelectionKey last;
    private final Runnable watcher;
    private volatile int interest;
    private volatile int ready;

    // Changed under this monitor.
    private volatile @Nullable Selectable watched;
    private volatile @Nullable SelectionKey doorbellKey;

    RoutedKey(RoutedSelector selector, Selector jdk, SelectableChannel channel, int interest) throws IOException {
        this.selector = selector;
        this.jdk = jdk;
        this.channel = channel;
        this.interest = interest;
        routed = channel instanceof RoutableChannel ours ? ours : null;
        watcher = () -> selector.poller.onReadinessChanged(this);
        if (routed == null) {
            last = channel.register(selector.closer(), 0);
            tcpKey = channel.register(jdk, 0, this);
        } else {
            tcpKey = hasLeftTcp(routed.moved()) ? null : registerUnlessClosed(routed.tcp());
            last = null;
            routed.keys().add(this);
        }
    }

    /** The JDK's channel closes itself when it fails to connect, of which the program may not have heard yet. */
    private @Nullable SelectionKey registerUnlessClosed(SelectableChannel tcp) {
        try {
            return tcp.register(jdk, 0, this);
        } catch (ClosedChannelException closed) {
            return null;
        }
    }

    private static boolean hasLeftTcp(@Nullable Selectable moved) {
        return moved != null && !(moved instanceof RouteChoice);
    }

    /** Follows the channel's route, and the interest. */
    synchronized void review() {
        if (!isValid()) {
            return;
        }
        Selectable moved = routed == null ? null : routed.moved();
        boolean hasChanged = !Objects.equals(moved, watched);
        try {
            if (hasChanged) {
                unwatch();
                watch(moved);
            }
            if (tcpKey != null && tcpKey.isValid()) {
                tcpKey.interestOps(moved == null ? interest : 0);
            }
        } catch (ClosedChannelException | ClosedSelectorException | CancelledKeyException closedMeanwhile) {
            // What has closed is ready for everything, or about to lose this key.
        }
        // The JDK's selector takes a new key or interest only with its next selection, so a return to TCP must wake it
        // too.
        if (moved != null || hasChanged) {
            watcher.run();
        }
    }

    private void watch(@Nullable Selectable moved) throws ClosedChannelException {
        watched = moved;
        if (moved == null) {
            return;
        }
        if (hasLeftTcp(moved)) {
            cancelTcpKey();
        }
        moved.watchers.add(watcher);
        if (moved.worker != null) {
            selector.poller.addWorker(moved.worker);
        }
        SelectableChannel doorbell = moved.doorbell();
        if (doorbell != null) {
            doorbellKey = doorbell.register(jdk, OP_READ, this);
        }
    }

    private void unwatch() {
        Selectable before = watched;
        if (before != null && before.watchers.remove(watcher) && before.worker != null) {
            selector.poller.removeWorker(before.worker);
        }
        cancel(doorbellKey);
    }

    /** Lets the JDK's channel block again. */
    void cancelTcpKey() {
        cancel(tcpKey);
    }

    private static void cancel(@Nullable SelectionKey key) {
        if (key != null) {
            key.cancel();
        }
    }

    /** Returns the operations that are ready on TCP, given one of this key's own in the JDK's selector. */
    int onJdkKeyReady(SelectionKey inner) {
        Selectable moved = watched;
        if (inner.equals(tcpKey) || moved == null) {
            try {
                return inner.readyOps();
            } catch (CancelledKeyException closedMeanwhile) {
                // This key follows.
                return 0;
            }
        }
        if (!moved.onDoorbell()) {
            inner.cancel();
        }
        return 0;
    }

    boolean hasDoorbell() {
        return doorbellKey != null;
    }

    /** Returns the operations of interest that a moved channel is ready for. */
    int poll() {
        Selectable moved = watched;
        int wanted = interest;
        return routed == null || moved == null || wanted == 0 || !isValid()
                ? 0
                : routed.filter(moved.readyOperations(wanted)) & wanted;
    }

    /** Has a doorbell announce the next change. A {@link #poll} must follow. */
    void requestDoorbell() {
        Selectable moved = watched;
        if (moved != null && interest != 0) {
            moved.requestDoorbell(interest);
        }
    }

    /** Returns whether the key counts as updated. */
    boolean markReady(int operations, boolean anew) {
        int before = ready;
        ready = anew ? operations : before | operations;
        return anew || (operations & ~before) != 0;
    }

    /** Lets go of the JDK's keys, which keep their channel from blocking. */
    synchronized void release() {
        cancelTcpKey();
        cancel(last);
        unwatch();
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
        if (operations != interest) {
            interest = operations;
            review();
        }
        return this;
    }

    @Override
    public int readyOps() {
        requireValid();
        return ready;
    }
}
