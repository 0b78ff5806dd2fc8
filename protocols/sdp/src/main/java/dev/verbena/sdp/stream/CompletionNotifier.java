package dev.verbena.sdp.stream;

import dev.verbena.CompletionQueue;
import dev.verbena.RdmaException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.Condition;
import java.util.stream.IntStream;

/**
 * Decides which thread waits for a {@link SdpStream}'s next completion.
 *
 * <p>Guarded by the stream's lock, except for {@link #watchers}. The first application thread to wait releases the lock and sleeps
 * on the completion queue. Further threads sleep on a condition. If no application thread is driving the stream, the CQ is armed for
 * the {@link SdpStack}'s event thread.
 */
final class CompletionNotifier {
    final List<Runnable> watchers = new CopyOnWriteArrayList<>();

    /** Whether a write has come since the last deferred check. The next write is then likely to send what is blocked. */
    boolean isWriting;

    private final SdpStream stream;
    private final Condition changed;
    private boolean isSleeping;
    private boolean isArmed;
    private boolean isArmDeferred;

    CompletionNotifier(SdpStream stream) {
        this.stream = stream;
        changed = stream.lock.newCondition();
    }

    void awaitCompletion(long nanos) {
        if (isSleeping || !stream.isQpAlive() || !stream.isConnected()) {
            WaitMode.on(changed, nanos);
            return;
        }
        CompletionQueue completions = stream.completions();
        isSleeping = true;
        int holds = stream.lock.getHoldCount();
        IntStream.range(0, holds).forEach(_ -> stream.lock.unlock());
        try {
            completions.await(Duration.ofNanos(nanos));
        } catch (RdmaException | IllegalStateException interruptedOrClosed) {
            // The caller's next iteration finds out which.
        } finally {
            IntStream.range(0, holds).forEach(_ -> stream.lock.lock());
            isSleeping = false;
            changed.signalAll();
        }
    }

    void signalAll() {
        changed.signalAll();
        if (isSleeping) {
            stream.completions().wakeUp();
        }
        watchers.forEach(Runnable::run);
    }

    /**
     * Arms the CQ for the event thread. Unless forced, that is skipped or deferred while an application thread drives this stream,
     * to avoid a wake-up per message.
     */
    void arm(boolean force) {
        if (isArmed || isSleeping || !stream.isQpAlive()) {
            return;
        }
        boolean isSendBlocked = stream.isSendBlocked();
        if (force || stream.hasNoOwner() || !watchers.isEmpty() || (isSendBlocked && !isWriting)) {
            isArmed = true;
            stream.runOrFail(() -> stream.stack.arm(stream.completions(), this));
        } else if (isSendBlocked && !isArmDeferred) {
            isArmDeferred = true;
            stream.stack.deferArm(this);
        }
    }

    void disarm() {
        stream.stack.disarm(stream.completions());
        isArmed = false;
    }

    void onDeferredArm() {
        stream.runLocked(() -> {
            isArmDeferred = false;
            arm(false);
            isWriting = false;
        });
    }

    void onCompletions() {
        stream.runLocked(() -> {
            isArmed = false;
            stream.progress();
            arm(false);
        });
    }
}
