package dev.verbena.sdp.stream;

import dev.verbena.RdmaException;
import dev.verbena.WaitSet;
import java.io.UncheckedIOException;
import java.net.SocketException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Closes a {@link SdpStack}, for its owner, its device or {@link ProcessExit}: delivers what was written, or reports its loss. Thread-safe. */
final class StackShutdown {
    private static final Duration RELEASE_LIMIT = Duration.ofSeconds(10);
    private static final Duration RELEASE_STEP = Duration.ofMillis(1);

    private final SdpStack stack;
    private final boolean ownsDevice;
    private final Runnable closeHook = this::onDeviceClosing;

    /** Held while the stack closes, so that the device waits for a close that is under way. Guards {@link #closed}. */
    private final ReentrantLock closeLock = new ReentrantLock();

    private boolean closed;

    // Of the connections that lost written data when no call was left to report it. Guarded by this monitor.
    private @Nullable String firstLoss;
    private long otherLosses;

    StackShutdown(SdpStack stack, boolean ownsDevice) {
        this.stack = stack;
        this.ownsDevice = ownsDevice;
        ProcessExit.add(this);
        stack.device.addCloseHook(closeHook);
    }

    /** Stops listening and connecting, and makes every connection an orphan. */
    void abandon() {
        stack.beginClosing();
        stack.forEachConnection(connection -> connection.teardown.abandon());
    }

    /** Waits uninterruptibly until what was written has arrived or is recorded as lost. */
    void flush() {
        // All start at once, so that their limits do not add up.
        stack.forEachConnection(connection -> connection.teardown.flush(WaitMode.NEVER));
        stack.forEachConnection(connection -> connection.teardown.flush(WaitMode.UNINTERRUPTIBLY));
    }

    /** Tells the peers what they need to know before this process halts with sockets open. */
    void prepareToHalt() {
        stack.forEachConnection(connection -> connection.teardown.prepareToHalt());
    }

    /** Closes, and leaves it to the caller to report lost data. */
    void closeAtExit() {
        drainAndStop(!ownsDevice);
        if (ownsDevice) {
            stack.device.close();
        }
    }

    /**
     * Closes every connection and port, and waits until what was written has arrived. An interrupt that comes meanwhile ends the wait.
     *
     * @throws UncheckedIOException if any connection has lost written data that no call has failed for
     */
    void close(boolean awaitsRelease) {
        drainAndStop(awaitsRelease);
        ProcessExit.holdIfExiting();
        takeLosses().ifPresent(loss -> {
            throw new UncheckedIOException(loss, new SocketException(loss));
        });
    }

    /** The device releases everything itself, and may be closing on the very thread that a wait for that would need. */
    private void onDeviceClosing() {
        close(false);
    }

    private void drainAndStop(boolean awaitsRelease) {
        boolean interrupted = Thread.interrupted();
        closeLock.lock();
        try {
            if (closed) {
                return;
            }
            closed = true;
            stack.beginClosing();
            stack.forEachConnection(connection -> connection.teardown.closeForStack());
            boolean isFlushed = List.copyOf(stack.connections).stream()
                    .allMatch(one -> one.call(() -> one.teardown.flush(WaitMode.ON_A_CHANNEL)));
            interrupted |= Thread.interrupted();
            stop(isFlushed ? "SDP is closed on this device" : "the wait for it was interrupted");
            if (awaitsRelease) {
                awaitRelease();
            }
        } finally {
            closeLock.unlock();
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void stop(String why) {
        stack.forEachConnection(connection -> {
            connection.abort(why);
            connection.teardown.closeAndReset();
        });
        stack.clock.close();
        stack.buffers.close();
        stack.domain.closeLater();
        stack.device.removeCloseHook(closeHook);
        ProcessExit.remove(this);
    }

    private void awaitRelease() {
        // Nothing announces the release, so this looks at each step.
        WaitSet none = new WaitSet(stack.device);
        long deadline = stack.device.deadlineAfter(RELEASE_LIMIT);
        try {
            while (!stack.domain.isClosed() && stack.device.nanoTime() - deadline < 0) {
                none.await(stack.domain::isClosed, stack.device.deadlineAfter(RELEASE_STEP));
            }
        } catch (RdmaException interrupted) {
            // The release goes on without this thread.
        }
    }

    synchronized void addLoss(String description) {
        if (firstLoss == null) {
            firstLoss = description;
        } else {
            otherLosses++;
        }
    }

    /** Returns one line for the losses since the last call. */
    synchronized Optional<String> takeLosses() {
        String rest = otherLosses == 0 ? "" : "; " + otherLosses + " more of its connections lost data too";
        Optional<String> line = Optional.ofNullable(firstLoss).map(first -> first + rest);
        firstLoss = null;
        otherLosses = 0;
        return line;
    }
}
