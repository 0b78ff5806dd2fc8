package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;

import dev.verbena.RdmaException;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.AdapterDiscovery;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.QpInitAttr;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The arguments of {@code ibv_create_qp}. */
record QpInitAttributes(
        NativeDomain domain,
        boolean reliable,
        NativeSendQueue sends,
        @Nullable NativeReceiveQueue receives,
        @Nullable NativeSharedReceiveQueue shared,
        NativeCompletionQueue receiveCompletions) {
    /** No call tells how much an adapter takes inline, so this asks for all, and then for none. */
    NativeHandle create(InlineData inline) throws CallFailed, RdmaException {
        if (inline.size() > 0 && domain.device.adapter.isIwarp()) {
            // siw takes no inline Send that invalidates.
            inline.register(domain);
        }
        if (inline.size() > 0 && inline.goesInRequest()) {
            try {
                return create(inline.size());
            } catch (CallFailed tooMuch) {
                inline.register(domain);
            }
        }
        return create(0);
    }

    private NativeHandle create(int inlineSize) throws CallFailed {
        NativeDevice device = domain.device;
        Adapter adapter = device.adapter;
        long requests = (long) sends.queue.depth()
                        * (reliable ? Math.ceilDiv(sends.queue.maxSegments(), adapter.readSegments()) : 1)
                + (reliable && adapter.hasWindows(IBV_MW_TYPE_2) ? AdapterDiscovery.BIND_SLOTS : 0);
        List<NativeHandle> parents =
                new ArrayList<>(List.of(domain.handle, sends.completions.handle, receiveCompletions.handle));
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, QpInitAttr.BYTES);
            QpInitAttr.QP_TYPE.set(wanted, reliable ? IBV_QPT_RC : IBV_QPT_UD);
            QpInitAttr.SEND_CQ.set(wanted, sends.completions.handle.address);
            QpInitAttr.RECV_CQ.set(wanted, receiveCompletions.handle.address);
            QpInitAttr.MAX_SEND_WR.set(wanted, (int) Math.min(requests, adapter.maxRequests()));
            QpInitAttr.MAX_SEND_SGE.set(wanted, sends.queue.maxSegments());
            QpInitAttr.MAX_INLINE_DATA.set(wanted, inlineSize);
            if (receives != null) {
                QpInitAttr.MAX_RECV_WR.set(wanted, receives.queue.depth());
                QpInitAttr.MAX_RECV_SGE.set(wanted, receives.queue.maxSegments());
            }
            if (shared != null) {
                QpInitAttr.SRQ.set(wanted, shared.handle.address);
                parents.add(shared.handle);
            }
            return device.own(
                    device.libraries.call(Symbol.IBV_CREATE_QP, domain.handle.address, wanted),
                    Symbol.IBV_DESTROY_QP,
                    parents.toArray(NativeHandle[]::new));
        }
    }
}
