package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.RDMA_PS_TCP;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_PS_UDP;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.CmStructs.ConnParam;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmId;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import dev.verbena.rdmacore.ffi.Symbol;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * An {@code rdma_cm_id} on the device's event channel. Guarded by the device's lock. Its calls that may block run in
 * order on the channel's thread pool.
 */
final class CmId {
    final long address;
    final boolean datagrams;
    EventHandler handler = _ -> {};

    private final NativeDevice device;
    private final CmEventChannel cmChannel;
    private final List<NativeHandle> kept = new ArrayList<>(2);
    private CompletableFuture<?> calls = CompletableFuture.completedFuture(null);
    private boolean closed;

    /** Takes ownership of an existing {@code rdma_cm_id}, such as that of a connect request. */
    CmId(NativeDevice device, long address, boolean datagrams) {
        this.device = device;
        this.cmChannel = device.cmChannel;
        this.address = address;
        this.datagrams = datagrams;
        keep(cmChannel.channel);
        cmChannel.cmIds.put(address, this);
    }

    static CmId create(NativeDevice device, boolean datagrams) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long answer = Downcalls.allocate(arena, Long.BYTES);
            device.libraries.check(
                    Symbol.RDMA_CREATE_ID,
                    device.cmChannel.channel.address,
                    answer,
                    0,
                    datagrams ? RDMA_PS_UDP : RDMA_PS_TCP);
            return new CmId(device, Downcalls.pointerAt(answer), datagrams);
        }
    }

    /** Retains an object until this CM ID is destroyed. On iWARP, destroying a queue pair waits for its CM ID. */
    void keep(NativeHandle handle) {
        kept.add(handle.retain());
    }

    InetSocketAddress local() {
        return SocketAddresses.read(RdmaCmId.SOURCE.address(address));
    }

    InetSocketAddress peer() {
        return SocketAddresses.read(RdmaCmId.DESTINATION.address(address));
    }

    /** Calls a function whose only argument is this CM ID, on the thread pool. */
    void callAsync(Symbol function) {
        callAsync(() -> device.libraries.call(function, address));
    }

    private void callAsync(Runnable call) {
        if (!closed) {
            calls = calls.thenRunAsync(call, cmChannel.blockingCalls);
        }
    }

    /** Connects or accepts on the thread pool. {@code failed} is called under the device's lock. */
    void callAsync(Symbol function, ConnParams connParams, Consumer<CallFailed> failed) {
        callAsync(() -> {
            try (Arena arena = Arena.ofConfined()) {
                device.libraries.check(function, address, connParams.write(arena));
            } catch (CallFailed e) {
                device.loop.execute(() -> {
                    if (!closed) {
                        failed.accept(e);
                    }
                });
            }
        });
    }

    void reject(byte[] privateData) {
        callAsync(() -> {
            try (Arena arena = Arena.ofConfined()) {
                device.libraries.call(
                        Symbol.RDMA_REJECT,
                        address,
                        arena.allocateFrom(JAVA_BYTE, privateData).address(),
                        privateData.length);
            }
        });
    }

    /** No event is delivered after this call. The result completes once the CM ID is destroyed. */
    CompletableFuture<?> close() {
        if (!closed) {
            cmChannel.cmIds.remove(address);
            callAsync(() -> {
                device.libraries.call(Symbol.RDMA_DESTROY_ID, address);
                kept.reversed().forEach(NativeHandle::release);
            });
            closed = true;
            cmChannel.closing.add(this);
            var _ = calls.thenRun(() -> cmChannel.closing.remove(this));
        }
        return calls;
    }

    /** Handles the events of a CM ID, under the device's lock. */
    interface EventHandler {
        void onEvent(CmEvent event);

        default void onDeviceFailed(Failure failure) {}
    }

    /** An {@code rdma_conn_param}. */
    record ConnParams(ConnectParameters parameters, int queuePair, boolean sharesReceives) {
        long write(Arena arena) {
            long out = Downcalls.allocate(arena, ConnParam.BYTES);
            byte[] data = parameters.privateData();
            ConnParam.PRIVATE_DATA.set(out, arena.allocateFrom(JAVA_BYTE, data).address());
            ConnParam.PRIVATE_DATA_LEN.set(out, data.length);
            ConnParam.RESPONDER_RESOURCES.set(out, parameters.inboundReads());
            ConnParam.INITIATOR_DEPTH.set(out, parameters.outboundReads());
            ConnParam.RETRY_COUNT.set(out, parameters.retries());
            ConnParam.RNR_RETRY_COUNT.set(out, parameters.notReadyRetries());
            ConnParam.SRQ.set(out, sharesReceives ? 1 : 0);
            ConnParam.QP_NUM.set(out, queuePair);
            return out;
        }
    }
}
