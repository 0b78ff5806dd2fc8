package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.EACCES;
import static dev.verbena.rdmacore.Constants.ETIMEDOUT;
import static dev.verbena.rdmacore.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.Constants.IBV_SEND_SIGNALED;
import static dev.verbena.rdmacore.Constants.IBV_WC_SUCCESS;

import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.rdmacore.Verbs.MwBind;
import dev.verbena.rdmacore.Verbs.Wc;
import java.lang.foreign.Arena;
import java.util.concurrent.locks.LockSupport;

/** Binds windows of type 1, which any peer of a domain may use. That takes a queue pair, so this has one that leads to itself. */
final class Binder {
    private static final long PATIENCE_NANOS = 5_000_000_000L;
    private static final long PAUSE_NANOS = 20_000;

    private final NativeDevice device;
    private final Handle completions;
    private final Handle queuePair;

    Binder(NativeDomain domain) throws CallFailed, RdmaException {
        device = domain.device;
        completions = device.own(
                device.libraries.call(Symbol.IBV_CREATE_CQ, device.context.address, 2, 0, 0, 0),
                Symbol.IBV_DESTROY_CQ,
                device.context);
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Shape.smallest(arena, IBV_QPT_RC, completions.address);
            queuePair = device.own(
                    device.libraries.call(Symbol.IBV_CREATE_QP, domain.handle.address, wanted),
                    Symbol.IBV_DESTROY_QP,
                    domain.handle,
                    completions);
        } finally {
            completions.release();
        }
        try {
            new States(device, queuePair.address, true).connectToItself();
        } catch (CallFailed | RdmaException e) {
            queuePair.release();
            throw e;
        }
    }

    NativeGrant grant(Window window) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long bind = Calls.allocate(arena, MwBind.BYTES);
            MwBind.SEND_FLAGS.set(bind, IBV_SEND_SIGNALED);
            window.describe(MwBind.BIND_INFO.address(bind));
            Calls.call("ibv_bind_mw", device.operations.bindWindow, queuePair.address, window.handle.address, bind)
                    .check();
            await(Calls.allocate(arena, Wc.BYTES));
            return window.asGrant(window.key(), window.handle::release);
        } catch (CallFailed e) {
            window.handle.release();
            throw e;
        }
    }

    private void await(long completion) throws CallFailed {
        long start = Verbena.nanoTime();
        int count;
        while ((count = Calls.fast(device.operations.poll, completions.address, 1, completion)) == 0) {
            if (Verbena.nanoTime() - start > PATIENCE_NANOS) {
                throw new CallFailed("ibv_bind_mw", ETIMEDOUT);
            }
            LockSupport.parkNanos(PAUSE_NANOS);
        }
        if (count < 0 || Wc.STATUS.get(completion) != IBV_WC_SUCCESS) {
            throw new CallFailed("ibv_bind_mw", EACCES);
        }
    }

    void close() {
        queuePair.release();
    }
}
