package dev.verbena.rdmacore;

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
import java.time.Duration;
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
    final NativeHandle handle;
    // Both run under the device's lock.
    Consumer<CmEvent> handler = _ -> {};
    Consumer<Failure> onDeviceFailed = _ -> {};

    /** Completes with the last call on the thread pool. After {@link #close}, that is the one that destroys the CM ID. */
    CompletableFuture<?> calls = CompletableFuture.completedFuture(null);

    private final NativeDevice device;
    private final CmEventChannel cmChannel;
    private Runnable cancelTimer = () -> {};
    private boolean closed;

    /** Takes ownership of an existing {@code rdma_cm_id}, such as that of a connect request. */
    CmId(NativeDevice device, long address, boolean datagrams) {
        this.device = device;
        this.cmChannel = device.cmChannel;
        this.address = address;
        this.datagrams = datagrams;
        handle = device.libraries.own(address, Symbol.RDMA_DESTROY_ID, cmChannel.channel);
        cmChannel.cmIds.put(address, this);
    }

    static CmId create(NativeDevice device, boolean datagrams) throws CallFailed {
        return new CmId(device, device.libraries.createCmId(device.cmChannel.channel.address, datagrams), datagrams);
    }

    /** Replaces the deadline of the handshake. Closing cancels it. */
    void setDeadline(Duration delay, Runnable action) {
        cancelDeadline();
        cancelTimer = device.loop.schedule(delay, action);
    }

    void cancelDeadline() {
        cancelTimer.run();
    }

    InetSocketAddress local() {
        return SocketAddresses.read(RdmaCmId.SOURCE.address(address));
    }

    InetSocketAddress peer() {
        return SocketAddresses.read(RdmaCmId.DESTINATION.address(address));
    }

    void callAsync(Runnable call) {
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
                long data = arena.allocateFrom(JAVA_BYTE, privateData).address();
                device.libraries.call(Symbol.RDMA_REJECT, address, data, privateData.length);
            }
        });
    }

    /** No event is delivered after this call. */
    void close() {
        if (!closed) {
            cancelDeadline();
            cmChannel.cmIds.remove(address);
            callAsync(handle::close);
            closed = true;
            cmChannel.closing.add(this);
            var _ = calls.thenRun(() -> cmChannel.closing.remove(this));
        }
    }

    /** The result completes once they are all destroyed. */
    static CompletableFuture<?> closeAll(List<CmId> all) {
        all.forEach(CmId::close);
        return CompletableFuture.allOf(all.stream().map(id -> id.calls).toArray(CompletableFuture<?>[]::new));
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
