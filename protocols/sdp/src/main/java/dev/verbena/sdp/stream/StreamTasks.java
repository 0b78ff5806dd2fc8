package dev.verbena.sdp.stream;

import dev.verbena.Task;
import java.net.Socket;
import java.net.SocketException;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * Has the worker serve a {@link SdpConnection} that no application thread is driving, and keep its deadlines. Guarded by the connection's lock.
 *
 * <p>Arming the CQ for a task would cost a busy stream a wake-up per message. So each step only sets a tick, which repeats for as long as
 * it finds that completions have come. The first tick that finds none arms the CQ, and an idle stream then costs nothing. A selector
 * gets the CQ's notification directly, with no task between.
 */
final class StreamTasks {
    /** About 34 ms. Ticks fall on its multiples, so that those of all streams share one wake-up. */
    private static final long TICK_NANOS = 1 << 25;

    private static final Duration ARM_DELAY = Duration.ofMillis(1);

    /** A selector is woken for the same completions, and may only be waiting for a core. A worker that stood in would take that core. */
    private static final Duration WATCHED_ARM_DELAY = Duration.ofMillis(10);

    /** A task must not wait for the lock, so it tries again after this. */
    private static final Duration RETRY_DELAY = Duration.ofNanos(200_000);

    private static final long KEEP_ALIVE_NANOS = 30_000_000_000L;

    /** How often a connection that has carried bulk data, or was refused a buffer, looks at what it needs. */
    private static final long REVIEW_NANOS = 1_000_000_000;

    /** How long data waits for the message that its flag promises. The flag is reserved, and another peer may mean nothing by it. */
    private static final long HOLD_NANOS = 200_000_000;

    /** Whether anything has completed since the last tick. */
    boolean isActive;

    /** Whether a write has come since the last deferred arming. The next write is then likely to send what is blocked. */
    boolean isWriting;

    private final SdpConnection connection;
    private final LockedTask completions;
    private final LockedTask deferredArm;
    private final LockedTask tick;
    private final LockedTask executor;
    private final Runnable wakeUp = this::onWakeUp;

    /** At most the connection's few events, and a reset. */
    private final Queue<Runnable> actions = new ConcurrentLinkedQueue<>();

    private boolean isArmed;
    private boolean isDeferredArmSet;
    private volatile boolean isArmedForWatchers;

    /** Spares most steps the clock. A tick clears it before it drains, so it sees the completion of whoever found this set. */
    private volatile boolean isTickSet;

    // For the handshake, keep-alive and teardown deadlines, on the device's clock.
    private long activeAt;
    private long lastHeld = -1;
    private long heldAt;
    private long lastProgress = -1;
    private long progressAt;
    private long reviewAt;
    private boolean isReviewSet;

    StreamTasks(SdpConnection connection) {
        this.connection = connection;
        completions = new LockedTask(this::onCompletions);
        deferredArm = new LockedTask(this::onDeferredArm);
        tick = new LockedTask(this::onTick);
        executor = new LockedTask(this::runActions);
        activeAt = connection.stack.device.nanoTime();
    }

    /** Has the worker run an action under the lock, after those that are queued. Any thread. */
    void execute(Runnable action) {
        actions.add(action);
        executor.task.schedule();
    }

    private void runActions() {
        for (Runnable action; (action = actions.poll()) != null; ) {
            action.run();
        }
    }

    /** Follows each step that may have changed what the connection waits for. */
    void update() {
        if (!connection.isQpAlive()) {
            return;
        }
        scheduleTick();
        SdpProtocol protocol = connection.protocol;
        boolean isSendBlocked = protocol != null && protocol.isSendBlocked();
        if (connection.hasNoOwner() || (isSendBlocked && !isWriting)) {
            arm();
        } else if (isSendBlocked && !isDeferredArmSet && !isAttended()) {
            isDeferredArmSet = true;
            deferredArm.task.scheduleAfter(connection.watchers.isEmpty() ? ARM_DELAY : WATCHED_ARM_DELAY);
        }
    }

    private void scheduleTick() {
        if (!isTickSet) {
            isTickSet = true;
            tick.task.scheduleAt((connection.stack.device.nanoTime() | (TICK_NANOS - 1)) + 1);
        }
    }

    private boolean isAttended() {
        return isArmed || connection.waiters > 0 || !connection.isQpAlive();
    }

    private void arm() {
        if (!isAttended()) {
            isArmed = true;
            connection.runOrFail(() -> connection.qp.endpoint.completions.requestTask(completions.task));
        }
    }

    /** Takes the completions that the watchers were woken for, and has the next one wake them again. */
    void pollForWatchers() {
        if (!isArmedForWatchers) {
            connection.drain();
            if (connection.isQpAlive()) {
                isArmedForWatchers = true;
                try {
                    connection.qp.endpoint.completions.requestWakeUp(wakeUp);
                } catch (RuntimeException e) {
                    connection.fail(e);
                }
            }
        }
    }

    /** Runs without the lock, on the thread that drives the device. The tick stands in if the program does not select. */
    private void onWakeUp() {
        isArmedForWatchers = false;
        connection.notifyWatchers();
        scheduleTick();
    }

    private void onCompletions() {
        isArmed = false;
        connection.drain();
        update();
    }

    private void onDeferredArm() {
        isDeferredArmSet = false;
        update();
        isWriting = false;
    }

    private void onTick() {
        isTickSet = false;
        connection.drain();
        boolean wasActive = isActive;
        isActive = false;
        if (wasActive) {
            scheduleTick();
        } else if (connection.watchers.isEmpty()) {
            arm();
        } else {
            pollForWatchers();
        }
        checkDeadlines(wasActive);
    }

    /** Acts on the deadlines that have passed, and sets the tick for the others. */
    private void checkDeadlines(boolean wasActive) {
        long now = connection.stack.device.nanoTime();
        activeAt = wasActive ? now : activeAt;
        SdpProtocol protocol = connection.protocol;
        if (protocol == null) {
            // The device keeps the deadline until it is connected, and the handshake's runs from then.
            if (connection.handshake.isConnected && isDue(activeAt + SdpStream.PEER_TIMEOUT.toNanos(), now)) {
                connection.abort("the peer has sent no greeting");
            }
            return;
        }
        long held = protocol.firstHeld();
        heldAt = held == lastHeld ? heldAt : now;
        lastHeld = held;
        if (held >= 0 && isDue(heldAt + HOLD_NANOS, now)) {
            connection.releaseHeldData();
        }
        connection.runOrFail(() -> {
            if (connection.isQpAlive() && protocol.overflowIfFull()) {
                connection.advance();
            }
        });
        reviewBuffers(protocol, now);
        if (!connection.hasNoOwner() && keepsAlive(connection.options) && isDue(activeAt + KEEP_ALIVE_NANOS, now)) {
            activeAt = now;
            connection.runOrFail(protocol.qp::postKeepAlive);
            connection.advance();
            connection.stack.counters.increment("keep_alives");
        }
        // A peer that lets neither data nor its end through is given up.
        long progress = connection.teardown.awaitsPeer(protocol) ? protocol.progress() : -1;
        progressAt = progress == lastProgress ? progressAt : now;
        lastProgress = progress;
        if (progress >= 0 && isDue(progressAt + SdpStream.PEER_TIMEOUT.toNanos(), now)) {
            connection.abort("the peer has taken nothing for " + SdpStream.PEER_TIMEOUT.toSeconds() + " s");
        }
    }

    private void reviewBuffers(SdpProtocol protocol, long now) {
        if (!isReviewSet && protocol.needsReview()) {
            isReviewSet = true;
            reviewAt = now + REVIEW_NANOS;
        }
        if (isReviewSet && isDue(reviewAt, now)) {
            isReviewSet = false;
            protocol.reviewBuffers();
            // This sets a tick, and that the next review.
            connection.advance();
            connection.notifyWatchers();
        }
    }

    private static boolean keepsAlive(@Nullable Socket options) {
        try {
            return options != null && options.getKeepAlive();
        } catch (SocketException closed) {
            return false;
        }
    }

    private boolean isDue(long deadline, long now) {
        if (deadline - now > 0 && connection.isQpAlive()) {
            tick.task.scheduleAt(deadline);
        }
        return deadline - now <= 0 && connection.isQpAlive();
    }

    /** Drops the timer, which would keep an ended connection in memory. */
    void stop() {
        tick.task.cancel();
    }

    private final class LockedTask {
        final Task task = connection.worker.newTask(this::run);
        private final Runnable action;

        LockedTask(Runnable action) {
            this.action = action;
        }

        private void run() {
            if (!connection.monitor.tryEnter()) {
                task.scheduleAfter(RETRY_DELAY);
                return;
            }
            try {
                action.run();
            } finally {
                connection.monitor.exit();
            }
        }
    }
}
