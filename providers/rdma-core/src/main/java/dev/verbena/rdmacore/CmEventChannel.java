package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_CONNECT_REQUEST;
import static dev.verbena.rdmacore.ffi.Constants.RDMA_CM_EVENT_DEVICE_REMOVAL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.adapter.AdapterDiscovery;
import dev.verbena.rdmacore.adapter.RouteResolver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.CmStructs.RdmaCmEvent;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * A device's {@code rdma_event_channel}, and the CM IDs on it. Guarded by the device's lock, except for the thread pool
 * and {@link #closing}, which are thread-safe.
 */
final class CmEventChannel {

    private static final int BUDGET = 64;
    private static final int MAX_THREADS = 32;
    private static final long CLOSE_WAIT_SECONDS = 2;

    final NativeHandle channel;
    final Map<Long, CmId> cmIds = new LinkedHashMap<>();

    /** Runs the calls that block: connecting on iWARP, and destroying a CM ID that is still connecting. */
    final ThreadPoolExecutor blockingCalls;

    /** The CM IDs that the thread pool has yet to destroy. */
    final Set<CmId> closing = ConcurrentHashMap.newKeySet();

    private final NativeDevice device;
    private final MemorySegment answer = Arena.ofAuto().allocate(JAVA_LONG);

    CmEventChannel(NativeDevice device, NativeHandle channel) {
        this.device = device;
        this.channel = channel;
        blockingCalls = new ThreadPoolExecutor(
                MAX_THREADS,
                MAX_THREADS,
                1,
                TimeUnit.SECONDS,
                // Each CM ID has at most one task here.
                new LinkedBlockingQueue<>(),
                Thread.ofPlatform().daemon().name("verbena-cm-", 1).factory());
        blockingCalls.allowCoreThreadTimeOut(true);
    }

    static NativeHandle openChannel(Libraries libraries) throws RdmaException {
        try {
            return libraries.own(libraries.create(Symbol.RDMA_CREATE_EVENT_CHANNEL), Symbol.RDMA_DESTROY_EVENT_CHANNEL);
        } catch (CallFailed e) {
            throw AdapterDiscovery.cannotOpen("the connection manager", AdapterDiscovery.CM_DEVICE_FILE, e);
        }
    }

    /** Each event is copied and acknowledged before it is acted on, because destroying its CM ID waits for that. */
    void processEvents() {
        for (int count = 0; count < BUDGET; count++) {
            Downcalls.Result result =
                    device.libraries.call(Symbol.RDMA_GET_CM_EVENT, channel.address, answer.address());
            if (!result.succeeded()) {
                return;
            }
            long raw = answer.get(JAVA_LONG, 0);
            boolean request = RdmaCmEvent.EVENT.get(raw) == RDMA_CM_EVENT_CONNECT_REQUEST;
            CmId target = cmIds.get((request ? RdmaCmEvent.LISTEN_ID : RdmaCmEvent.ID).get(raw));
            CmEvent event = CmEvent.copyOf(raw, target != null && target.datagrams);
            device.libraries.call(Symbol.RDMA_ACK_CM_EVENT, raw);
            if (target == null) {
                if (request) {
                    new CmId(device, event.id(), false).close();
                }
            } else if (event.type() == RDMA_CM_EVENT_DEVICE_REMOVAL && RouteResolver.isOn(device.adapter, event.id())) {
                device.asyncEvents.onDeviceLost();
            } else {
                target.handler.accept(event);
            }
        }
    }

    void onDeviceFailed(Failure failure) {
        List.copyOf(cmIds.values()).forEach(cmId -> cmId.onDeviceFailed.accept(failure));
    }

    /** Waits for a limited time, and ignores interrupts. A call that takes longer finishes in the background. */
    static void awaitBriefly(CompletableFuture<?> done) {
        if (!done.isDone()) {
            done.thenApply(_ -> true)
                    .completeOnTimeout(false, CLOSE_WAIT_SECONDS, TimeUnit.SECONDS)
                    .join();
        }
    }

    /** Call after the event thread has stopped. */
    void close() {
        CompletableFuture<?> all = device.getLocked(() -> CmId.closeAll(
                Stream.concat(cmIds.values().stream(), closing.stream()).toList()));
        awaitBriefly(all);
        var _ = all.thenRun(blockingCalls::shutdown);
        channel.close();
    }
}
