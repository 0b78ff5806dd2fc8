package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.EACCES;
import static dev.verbena.rdmacore.ffi.Constants.ETIMEDOUT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_SIGNALED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_SUCCESS;

import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.rdmacore.ffi.VerbsStructs.MwBind;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import java.lang.foreign.Arena;
import java.util.concurrent.locks.LockSupport;

/**
 * Binds memory windows of type 1, which any peer of a protection domain may use. {@code ibv_bind_mw} needs a connected
 * QP, so this owns a loopback QP. Not thread-safe: the core calls it from one thread at a time.
 */
final class Type1WindowBinder {
    private static final long BIND_TIMEOUT_NANOS = 5_000_000_000L;
    private static final long PAUSE_NANOS = 20_000;

    private final long context;
    private final NativeHandle completions;
    private final NativeHandle queuePair;

    Type1WindowBinder(NativeDomain domain) throws CallFailed, RdmaException {
        NativeDevice device = domain.device;
        Libraries libraries = device.libraries;
        context = device.context.address;
        completions = libraries.createIn(device.context, Symbol.IBV_CREATE_CQ, Symbol.IBV_DESTROY_CQ, 2, 0, 0, 0);
        try (completions;
                Arena arena = Arena.ofConfined()) {
            long wanted = QpInitAttr.minimal(arena, IBV_QPT_RC, completions.address);
            queuePair = libraries.createIn(domain.handle, Symbol.IBV_CREATE_QP, Symbol.IBV_DESTROY_QP, wanted);
            queuePair.keep(completions);
        }
        try {
            new QpStateMachine(device, queuePair.address, true).connectLoopback();
        } catch (CallFailed | RdmaException e) {
            queuePair.close();
            throw e;
        }
    }

    NativeGrant grant(MemoryWindow window) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long bind = Downcalls.allocate(arena, MwBind.BYTES);
            MwBind.SEND_FLAGS.set(bind, IBV_SEND_SIGNALED);
            window.describe(MwBind.BIND_INFO.address(bind));
            Downcalls.call(
                            "ibv_bind_mw",
                            Context.BIND_MW.function(context),
                            queuePair.address,
                            window.handle().address,
                            bind)
                    .check();
            await(Downcalls.allocate(arena, Wc.BYTES));
            return window.asGrant(window.key(), window.handle()::close);
        } catch (CallFailed e) {
            window.handle().close();
            throw e;
        }
    }

    private void await(long completion) throws CallFailed {
        long start = Verbena.nanoTime();
        int count;
        while ((count = Downcalls.fast(Context.POLL_CQ.function(context), completions.address, 1, completion)) == 0) {
            if (Verbena.nanoTime() - start > BIND_TIMEOUT_NANOS) {
                throw new CallFailed("ibv_bind_mw", ETIMEDOUT);
            }
            LockSupport.parkNanos(PAUSE_NANOS);
        }
        if (count < 0 || Wc.STATUS.get(completion) != IBV_WC_SUCCESS) {
            throw new CallFailed("ibv_bind_mw", EACCES);
        }
    }

    void close() {
        queuePair.close();
    }
}
