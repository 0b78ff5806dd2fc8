package dev.verbena.rdmacore.adapter;

import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;

import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.ContextOps;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.SrqInitAttr;
import java.lang.foreign.Arena;

/**
 * Learns what an adapter can do by creating one object of each optional kind. Its attributes cannot be trusted for that: they come from
 * the kernel driver, and the library may have less. bnxt_re and cxgb4 advertise memory windows that their libraries lack.
 */
final class FeatureProbe {
    private final Libraries libraries;
    private final long context;

    FeatureProbe(Libraries libraries, long context) {
        this.libraries = libraries;
        this.context = context;
    }

    boolean hasWindows(int type) {
        ContextOps operations = new ContextOps(context);
        return succeeds(domain -> {
            long window = Downcalls.call("ibv_alloc_mw", operations.allocateWindow, domain, type)
                    .pointer();
            Downcalls.fast(operations.freeWindow, window, 0, 0);
        });
    }

    boolean hasSharedReceiveQueues() {
        return succeeds(domain -> {
            try (Arena arena = Arena.ofConfined()) {
                long wanted = Downcalls.allocate(arena, SrqInitAttr.BYTES);
                SrqInitAttr.MAX_WR.set(wanted, 1);
                SrqInitAttr.MAX_SGE.set(wanted, 1);
                libraries.call(Symbol.IBV_DESTROY_SRQ, libraries.create(Symbol.IBV_CREATE_SRQ, domain, wanted));
            }
        });
    }

    boolean hasDatagrams() {
        return succeeds(domain -> {
            long completions = libraries.create(Symbol.IBV_CREATE_CQ, context, 2, 0, 0, 0);
            try (Arena arena = Arena.ofConfined()) {
                long wanted = QpInitAttr.minimal(arena, IBV_QPT_UD, completions);
                libraries.call(Symbol.IBV_DESTROY_QP, libraries.create(Symbol.IBV_CREATE_QP, domain, wanted));
            } finally {
                libraries.call(Symbol.IBV_DESTROY_CQ, completions);
            }
        });
    }

    private boolean succeeds(Attempt attempt) {
        try {
            long domain = libraries.create(Symbol.IBV_ALLOC_PD, context);
            try {
                attempt.run(domain);
                return true;
            } finally {
                libraries.call(Symbol.IBV_DEALLOC_PD, domain);
            }
        } catch (CallFailed e) {
            // A shortage says nothing about the feature, and is reported by name if it lasts until the feature is used.
            return CallFailed.isOutOfResources(e.errno);
        }
    }

    private interface Attempt {
        void run(long domain) throws CallFailed;
    }
}
