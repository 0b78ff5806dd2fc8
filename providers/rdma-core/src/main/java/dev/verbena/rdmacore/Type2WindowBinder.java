package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.EAGAIN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_SIGNALED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_SUCCESS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_BIND_MW;

import dev.verbena.Verbena;
import dev.verbena.rdmacore.adapter.AdapterDiscovery;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.VerbsStructs.SendWr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import java.lang.foreign.Arena;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Binds memory windows of type 2, which only one queue pair's peer may use, and may invalidate. The bind is a work
 * request on that queue pair, so it is deferred until the queue pair is connected.
 *
 * <p>Guarded by the device's lock, except for the atomic count of binds in flight, which pollers decrement.
 */
final class Type2WindowBinder implements WorkQueueTable.CompletionSink {
    /**
     * A bind behind a stalled request can take longer. The key still works before any later Send can carry it to the
     * peer.
     */
    private static final long BIND_TIMEOUT_NANOS = 1_000_000_000;

    private static final long PAUSE_NANOS = 20_000;

    private final NativeQueuePair queuePair;
    private final NativeDevice device;
    private final Set<MemoryWindow> waiting = new LinkedHashSet<>(0);
    private final AtomicInteger inFlight = new AtomicInteger();
    private long tag;
    private boolean ready;

    Type2WindowBinder(NativeQueuePair queuePair) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
    }

    NativeGrant grant(MemoryWindow window) throws CallFailed {
        int key = window.nextKey();
        device.lock.lock();
        try {
            if (ready) {
                post(window);
            } else {
                waiting.add(window);
            }
        } catch (CallFailed e) {
            window.handle().close();
            throw e;
        } finally {
            device.lock.unlock();
        }
        await();
        return window.asGrant(key, () -> {
            device.locked(() -> waiting.remove(window));
            window.handle().close();
        });
    }

    /** The queue pair can send, and its peer does not know that yet. Under the device's lock. */
    void onReady() throws CallFailed {
        ready = true;
        for (MemoryWindow window : waiting) {
            post(window);
            await();
        }
        waiting.clear();
    }

    private void post(MemoryWindow window) throws CallFailed {
        if (inFlight.get() == AdapterDiscovery.BIND_SLOTS) {
            throw new CallFailed("ibv_post_send", EAGAIN);
        }
        if (tag == 0) {
            tag = device.workQueues.add(this);
        }
        try (Arena arena = Arena.ofConfined()) {
            long wr = Downcalls.allocate(arena, SendWr.BYTES);
            SendWr.WR_ID.set(wr, tag);
            SendWr.OPCODE.set(wr, IBV_WR_BIND_MW);
            SendWr.SEND_FLAGS.set(wr, IBV_SEND_SIGNALED);
            SendWr.MW.set(wr, window.handle().address);
            SendWr.MW_RKEY.set(wr, window.nextKey());
            window.describe(SendWr.BIND_INFO.address(wr));
            inFlight.addAndGet(queuePair.sends.postInternal(wr) ? 1 : 0);
        }
    }

    private void await() {
        long start = Verbena.nanoTime();
        for (queuePair.sends.completions.drain();
                inFlight.get() > 0
                        && !queuePair.sends.isStopped()
                        && Verbena.nanoTime() - start < BIND_TIMEOUT_NANOS; ) {
            LockSupport.parkNanos(PAUSE_NANOS);
            queuePair.sends.completions.drain();
        }
    }

    @Override
    public void onCompletion(long completion, int index, NativeCompletionQueue queue) {
        inFlight.getAndDecrement();
        int code = Wc.STATUS.get(completion);
        if (code != IBV_WC_SUCCESS) {
            queuePair.onRequestFailed(ErrorMapping.ofCompletion(device.libraries, code, "binding a grant"));
        }
    }

    /** Called when the queue pair is reset or closed, under the device's lock. */
    void retire() {
        device.workQueues.remove(tag);
        tag = 0;
        ready = false;
        inFlight.set(0);
    }
}
