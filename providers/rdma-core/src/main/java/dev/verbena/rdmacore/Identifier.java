package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.RDMA_PS_TCP;
import static dev.verbena.rdmacore.Constants.RDMA_PS_UDP;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.rdmacore.Cm.CmId;
import dev.verbena.rdmacore.Cm.ConnParam;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** An {@code rdma_cm_id} on the device's channel. Its calls that may block run in order on a helper. Under the device's lock. */
final class Identifier {
    final long address;
    final boolean datagrams;
    Owner owner = _ -> {};

    private final NativeDevice device;
    private final Manager manager;
    private final List<Handle> kept = new ArrayList<>(2);
    private CompletableFuture<?> calls = CompletableFuture.completedFuture(null);
    private boolean closed;

    /** Takes over one that came with a request. */
    Identifier(NativeDevice device, long address, boolean datagrams) {
        this.device = device;
        this.manager = device.manager;
        this.address = address;
        this.datagrams = datagrams;
        keep(manager.channel);
        manager.identifiers.put(address, this);
    }

    static Identifier create(NativeDevice device, boolean datagrams) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long answer = Calls.allocate(arena, Long.BYTES);
            device.libraries
                    .call(
                            Symbol.RDMA_CREATE_ID,
                            device.manager.channel.address,
                            answer,
                            0,
                            datagrams ? RDMA_PS_UDP : RDMA_PS_TCP)
                    .check();
            return new Identifier(device, Calls.pointerAt(answer), datagrams);
        }
    }

    /** Keeps an object until this is destroyed. On iWARP, destroying a queue pair waits for its identifier. */
    void keep(Handle handle) {
        kept.add(handle.hold());
    }

    InetSocketAddress local() {
        return SocketAddresses.read(CmId.SOURCE.address(address));
    }

    InetSocketAddress peer() {
        return SocketAddresses.read(CmId.DESTINATION.address(address));
    }

    /** Calls a function that takes this alone, on a helper. */
    void later(Symbol function) {
        later(() -> device.libraries.call(function, address));
    }

    private void later(Runnable call) {
        if (!closed) {
            calls = calls.thenRunAsync(call, manager.helpers);
        }
    }

    /** Connects or accepts on a helper. {@code failed} is called under the device's lock. */
    void later(Symbol function, Offer offer, Consumer<CallFailed> failed) {
        later(() -> {
            try (Arena arena = Arena.ofConfined()) {
                device.libraries.call(function, address, offer.write(arena)).check();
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
        later(() -> {
            try (Arena arena = Arena.ofConfined()) {
                device.libraries.call(
                        Symbol.RDMA_REJECT,
                        address,
                        arena.allocateFrom(JAVA_BYTE, privateData).address(),
                        privateData.length);
            }
        });
    }

    /** No event follows. Returns when it is destroyed. */
    CompletableFuture<?> close() {
        if (!closed) {
            manager.identifiers.remove(address);
            later(() -> {
                device.libraries.call(Symbol.RDMA_DESTROY_ID, address);
                kept.reversed().forEach(Handle::release);
            });
            closed = true;
            manager.closing.add(this);
            var _ = calls.thenRun(() -> manager.closing.remove(this));
        }
        return calls;
    }

    /** Takes the events of an identifier. */
    interface Owner {
        void onEvent(CmEvent event);

        default void onDeviceGone(Failure failure) {}
    }

    /** An {@code rdma_conn_param}. */
    record Offer(ConnectParameters parameters, int queuePair, boolean sharesReceives) {
        long write(Arena arena) {
            long out = Calls.allocate(arena, ConnParam.BYTES);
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
