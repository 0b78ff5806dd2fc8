package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.EAGAIN;
import static dev.verbena.rdmacore.Constants.IBV_SEND_SIGNALED;
import static dev.verbena.rdmacore.Constants.IBV_WC_SUCCESS;
import static dev.verbena.rdmacore.Constants.IBV_WC_WR_FLUSH_ERR;
import static dev.verbena.rdmacore.Constants.IBV_WR_BIND_MW;

import dev.verbena.Verbena;
import dev.verbena.rdmacore.Verbs.SendWr;
import dev.verbena.rdmacore.Verbs.Wc;
import java.lang.foreign.Arena;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Binds windows of type 2, which only one queue pair's peer may use, and may invalidate. The bind is a request on that queue
 * pair, so it waits until that is connected.
 */
final class OwnWindows implements Lanes.Lane {
    /** Behind a stalled request it takes longer. The key still works before any later Send can carry it to the peer. */
    private static final long PATIENCE_NANOS = 1_000_000_000;

    private static final long PAUSE_NANOS = 20_000;

    private final NativeQueuePair queuePair;
    private final NativeDevice device;
    private final Set<Window> waiting = new LinkedHashSet<>(0);
    private final AtomicInteger inFlight = new AtomicInteger();
    private long tag;
    private boolean ready;

    OwnWindows(NativeQueuePair queuePair) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
    }

    NativeGrant grant(Window window) throws CallFailed {
        int key = window.nextKey();
        device.lock.lock();
        try {
            if (ready) {
                post(window);
            } else {
                waiting.add(window);
            }
        } catch (CallFailed e) {
            window.handle.release();
            throw e;
        } finally {
            device.lock.unlock();
        }
        await();
        return window.asGrant(key, () -> {
            device.locked(() -> waiting.remove(window));
            window.handle.release();
        });
    }

    /** The queue pair can send, and its peer does not know that yet. Under the device's lock. */
    void onReady() throws CallFailed {
        ready = true;
        for (Window window : waiting) {
            post(window);
            await();
        }
        waiting.clear();
    }

    private void post(Window window) throws CallFailed {
        if (inFlight.get() == Adapters.BIND_SLOTS) {
            throw new CallFailed("ibv_post_send", EAGAIN);
        }
        if (tag == 0) {
            tag = device.lanes.add(this);
        }
        try (Arena arena = Arena.ofConfined()) {
            long wr = Calls.allocate(arena, SendWr.BYTES);
            SendWr.WR_ID.set(wr, tag);
            SendWr.OPCODE.set(wr, IBV_WR_BIND_MW);
            SendWr.SEND_FLAGS.set(wr, IBV_SEND_SIGNALED);
            SendWr.MW.set(wr, window.handle.address);
            SendWr.MW_RKEY.set(wr, window.nextKey());
            window.describe(SendWr.BIND_INFO.address(wr));
            inFlight.addAndGet(queuePair.sends.postOwn(wr) ? 1 : 0);
        }
    }

    private void await() {
        long start = Verbena.nanoTime();
        for (queuePair.sends.completions.drain();
                inFlight.get() > 0 && !queuePair.sends.isStopped() && Verbena.nanoTime() - start < PATIENCE_NANOS; ) {
            LockSupport.parkNanos(PAUSE_NANOS);
            queuePair.sends.completions.drain();
        }
    }

    @Override
    public void onCompletion(long completion, int index, NativeCompletionQueue queue) {
        inFlight.getAndDecrement();
        int code = Wc.STATUS.get(completion);
        if (code != IBV_WC_SUCCESS) {
            String words = device.libraries.text(Symbol.IBV_WC_STATUS_STR, code);
            queuePair.onTrouble(
                    code == IBV_WC_WR_FLUSH_ERR ? null : Outcomes.ofCompletion(code, words, "binding a grant"));
        }
    }

    /** A life of the queue pair is over. Under the device's lock. */
    void retire() {
        device.lanes.remove(tag);
        tag = 0;
        ready = false;
        inFlight.set(0);
    }
}
