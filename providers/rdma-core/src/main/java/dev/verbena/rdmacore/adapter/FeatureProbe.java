package dev.verbena.rdmacore.adapter;

import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;

import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mw;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.SrqInitAttr;
import java.lang.foreign.Arena;

/**
 * Learns what an adapter can do by creating one object of each optional kind. Its attributes cannot be trusted for that: they come from
 * the kernel driver, and the library may have less. bnxt_re and cxgb4 advertise memory windows that their libraries lack.
 */
record FeatureProbe(Libraries libraries, NativeHandle context) {
    boolean hasWindows(int type) {
        return succeeds((domain, _) -> Mw.allocate(context.address, domain.address, type));
    }

    boolean hasSharedReceiveQueues() {
        return succeeds((domain, arena) -> {
            long wanted = Downcalls.allocate(arena, SrqInitAttr.BYTES);
            SrqInitAttr.MAX_WR.set(wanted, 1);
            SrqInitAttr.MAX_SGE.set(wanted, 1);
            return libraries.createIn(domain, Symbol.IBV_CREATE_SRQ, Symbol.IBV_DESTROY_SRQ, wanted);
        });
    }

    boolean hasDatagrams() {
        return succeeds((domain, arena) -> {
            try (var cq = libraries.createIn(context, Symbol.IBV_CREATE_CQ, Symbol.IBV_DESTROY_CQ, 2, 0, 0, 0)) {
                long wanted = QpInitAttr.minimal(arena, IBV_QPT_UD, cq.address);
                NativeHandle made = libraries.createIn(domain, Symbol.IBV_CREATE_QP, Symbol.IBV_DESTROY_QP, wanted);
                made.keep(cq);
                return made;
            }
        });
    }

    private boolean succeeds(Attempt attempt) {
        try (NativeHandle domain = libraries.createIn(context, Symbol.IBV_ALLOC_PD, Symbol.IBV_DEALLOC_PD);
                Arena arena = Arena.ofConfined()) {
            attempt.create(domain, arena).close();
            return true;
        } catch (CallFailed e) {
            // A shortage says nothing about the feature, and is reported by name if it lasts until the feature is used.
            return CallFailed.isOutOfResources(e.errno);
        }
    }

    private interface Attempt {
        NativeHandle create(NativeHandle domain, Arena arena) throws CallFailed;
    }
}
