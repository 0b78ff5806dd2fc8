package dev.verbena.sdp.stream;

import dev.verbena.CompletionQueue;
import dev.verbena.RdmaException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.Condition;
import java.util.stream.IntStream;

/**
 * Who hears of a {@link Stream}'s next completion. One waiting thread sleeps on the completion queue, and any other on a condition. The
 * {@link Stack}'s thread stands in when nobody calls. Guarded by the stream's lock.
 */
final class Vigil {
    final List<Runnable> watchers = new CopyOnWriteArrayList<>();

    /** Whether a write has come since the stack last looked. The next is then likely to send what is held up. */
    boolean isWriting;

    private final Stream stream;
    private final Condition changed;
    private boolean isSleeping;
    private boolean isArmed;
    private boolean isStandingBy;

    Vigil(Stream stream) {
        this.stream = stream;
        changed = stream.lock.newCondition();
    }

    void sleep(long nanos) {
        if (isSleeping || !stream.isWired() || !stream.isConnected()) {
            Wait.on(changed, nanos);
            return;
        }
        CompletionQueue completions = stream.completions();
        isSleeping = true;
        int holds = stream.lock.getHoldCount();
        IntStream.range(0, holds).forEach(_ -> stream.lock.unlock());
        try {
            completions.await(Duration.ofNanos(nanos));
        } catch (RdmaException | IllegalStateException interruptedOrClosed) {
            // The next turn finds out which.
        } finally {
            IntStream.range(0, holds).forEach(_ -> stream.lock.lock());
            isSleeping = false;
            changed.signalAll();
        }
    }

    void announce() {
        changed.signalAll();
        if (isSleeping) {
            stream.completions().wakeUp();
        }
        watchers.forEach(Runnable::run);
    }

    /** Has the stack's thread hear of the next completion, if that is urgent. Otherwise it is spared the messages of a busy stream. */
    void arm(boolean anyway) {
        if (isArmed || isSleeping || !stream.isWired()) {
            return;
        }
        boolean isHeldUp = stream.isHeldUp();
        if (anyway || stream.hasNoOwner() || !watchers.isEmpty() || (isHeldUp && !isWriting)) {
            isArmed = true;
            stream.guarded(() -> stream.stack.arm(stream.completions(), this));
        } else if (isHeldUp && !isStandingBy) {
            isStandingBy = true;
            stream.stack.standBy(this);
        }
    }

    void disarm() {
        stream.stack.disarm(stream.completions());
        isArmed = false;
    }

    void onStandBy() {
        stream.run(() -> {
            isStandingBy = false;
            arm(false);
            isWriting = false;
        });
    }

    void onCompletions() {
        stream.run(() -> {
            isArmed = false;
            stream.pump();
            arm(false);
        });
    }
}
