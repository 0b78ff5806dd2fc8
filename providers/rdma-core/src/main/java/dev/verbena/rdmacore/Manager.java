package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_CONNECT_REQUEST;
import static dev.verbena.rdmacore.Constants.RDMA_CM_EVENT_DEVICE_REMOVAL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.Cm.RdmaCmEvent;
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

/** A device's event channel of the connection manager, and its identifiers. */
final class Manager {
    static final String DEVICE_FILE = "/dev/infiniband/rdma_cm";

    private static final int BUDGET = 64;
    private static final int MAX_THREADS = 32;
    private static final long CLOSE_WAIT_SECONDS = 2;

    final Handle channel;
    final Map<Long, Identifier> identifiers = new LinkedHashMap<>();

    /** For the calls that block, as connecting does on iWARP, and destroying what still connects. */
    final ThreadPoolExecutor helpers;

    /** Those that a helper is destroying. */
    final Set<Identifier> closing = ConcurrentHashMap.newKeySet();

    private final NativeDevice device;
    private final MemorySegment answer = Arena.ofAuto().allocate(JAVA_LONG);

    Manager(NativeDevice device, Handle channel) {
        this.device = device;
        this.channel = channel;
        helpers = new ThreadPoolExecutor(
                MAX_THREADS,
                MAX_THREADS,
                1,
                TimeUnit.SECONDS,
                // Each identifier has at most one task here.
                new LinkedBlockingQueue<>(),
                Thread.ofPlatform().daemon().name("verbena-cm-", 1).factory());
        helpers.allowCoreThreadTimeOut(true);
    }

    static Handle openChannel(Libraries libraries) throws RdmaException {
        try {
            return new Handle(
                    libraries.call(Symbol.RDMA_CREATE_EVENT_CHANNEL).pointer(),
                    each -> libraries.call(Symbol.RDMA_DESTROY_EVENT_CHANNEL, each));
        } catch (CallFailed e) {
            throw Adapters.cannotOpen("the connection manager", DEVICE_FILE, e);
        }
    }

    /** Each event is copied and acknowledged before it is acted on, because destroying its identifier waits for that. */
    void takeEvents() {
        for (int count = 0;
                count < BUDGET
                        && device.libraries
                                .call(Symbol.RDMA_GET_CM_EVENT, channel.address, answer.address())
                                .succeeded();
                count++) {
            long raw = answer.get(JAVA_LONG, 0);
            boolean request = RdmaCmEvent.EVENT.get(raw) == RDMA_CM_EVENT_CONNECT_REQUEST;
            Identifier owner = identifiers.get((request ? RdmaCmEvent.LISTEN_ID : RdmaCmEvent.ID).get(raw));
            CmEvent event = CmEvent.copyOf(raw, owner != null && owner.datagrams);
            device.libraries.call(Symbol.RDMA_ACK_CM_EVENT, raw);
            if (owner == null) {
                if (request) {
                    var _ = new Identifier(device, event.id(), false).close();
                }
            } else if (event.type() == RDMA_CM_EVENT_DEVICE_REMOVAL && Routes.isOn(device.adapter, event.id())) {
                device.notices.onGone();
            } else {
                owner.owner.onEvent(event);
            }
        }
    }

    void onDeviceGone(Failure failure) {
        List.copyOf(identifiers.values()).forEach(identifier -> identifier.owner.onDeviceGone(failure));
    }

    /** Whatever takes longer is finished by its helper. Does not heed an interrupt. */
    static void awaitBriefly(CompletableFuture<?> done) {
        if (!done.isDone()) {
            done.thenApply(_ -> true)
                    .completeOnTimeout(false, CLOSE_WAIT_SECONDS, TimeUnit.SECONDS)
                    .join();
        }
    }

    /** The device's thread has stopped. */
    void close() {
        CompletableFuture<?> all;
        device.lock.lock();
        try {
            all = CompletableFuture.allOf(
                    Stream.concat(List.copyOf(identifiers.values()).stream(), List.copyOf(closing).stream())
                            .map(Identifier::close)
                            .toArray(CompletableFuture<?>[]::new));
        } finally {
            device.lock.unlock();
        }
        awaitBriefly(all);
        var _ = all.thenRun(helpers::shutdown);
        channel.release();
    }
}
