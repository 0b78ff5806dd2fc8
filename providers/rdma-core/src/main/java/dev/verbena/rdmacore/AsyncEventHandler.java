package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.EAGAIN;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_COMM_EST;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_CQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_DEVICE_FATAL;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_PORT_ACTIVE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_PORT_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_ACCESS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_FATAL;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_LAST_WQE_REACHED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_REQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_SRQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_SRQ_LIMIT_REACHED;

import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.AsyncEvent;
import dev.verbena.rdmacore.ffi.VerbsStructs.CompChannel;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.spi.DeviceDriver;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Handles a device's asynchronous events and completion events, under the device's lock. Each event is acknowledged
 * before it is acted on, because destroying an object waits for the acknowledgement.
 */
final class AsyncEventHandler {
    private static final int BUDGET = 64;
    private static final Duration DRAIN_INTERVAL = Duration.ofMillis(500);

    // The open objects, by address.
    final Map<Long, NativeQueuePair> queuePairs = new LinkedHashMap<>();
    final Map<Long, NativeCompletionQueue> completionQueues = new HashMap<>();
    final Map<Long, NativeSharedReceiveQueue> sharedQueues = new HashMap<>();

    private final NativeDevice device;
    private final Libraries libraries;
    private final DeviceDriver.Events events;
    private final MemorySegment scratch = Arena.ofAuto().allocate(AsyncEvent.BYTES, Long.BYTES);
    private @Nullable Failure fatal;
    private boolean drainScheduled;

    AsyncEventHandler(NativeDevice device, DeviceDriver.Events events) {
        this.device = device;
        this.libraries = device.libraries;
        this.events = events;
    }

    void requireAlive() throws RdmaException {
        if (fatal != null) {
            throw new RdmaException("use " + device.info().name(), fatal);
        }
    }

    void processAsyncEvents() {
        long event = scratch.address();
        for (int count = 0; count < BUDGET && fatal == null; count++) {
            if (!fetch(Symbol.IBV_GET_ASYNC_EVENT, device.context.address, event)) {
                return;
            }
            libraries.call(Symbol.IBV_ACK_ASYNC_EVENT, event);
            dispatch(AsyncEvent.EVENT_TYPE.get(event), AsyncEvent.ELEMENT.get(event), AsyncEvent.PORT.get(event));
        }
    }

    /** Returns whether there was an event. */
    private boolean fetch(Symbol function, long... arguments) {
        Downcalls.Result result = libraries.call(function, arguments);
        if (!result.succeeded() && result.errno() != EAGAIN) {
            onDeviceLost();
        }
        return result.succeeded();
    }

    private void dispatch(int type, long element, int port) {
        NativeQueuePair queuePair = queuePairs.get(element);
        switch (type) {
            case IBV_EVENT_DEVICE_FATAL -> onDeviceLost();
            case IBV_EVENT_PORT_ACTIVE, IBV_EVENT_PORT_ERR -> {
                if (port == device.adapter.port()) {
                    events.onPortChanged(type == IBV_EVENT_PORT_ACTIVE);
                }
            }
            case IBV_EVENT_CQ_ERR ->
                Optional.ofNullable(completionQueues.get(element)).ifPresent(NativeCompletionQueue::onOverrun);
            case IBV_EVENT_SRQ_LIMIT_REACHED ->
                Optional.ofNullable(sharedQueues.get(element)).ifPresent(queue -> queue.onLow.run());
            case IBV_EVENT_SRQ_ERR ->
                endAll(
                        each -> each.usesSharedQueue(element),
                        new Failure(Reason.DEVICE_ERROR, "its shared receive queue failed"));
            case IBV_EVENT_COMM_EST ->
                Optional.ofNullable(queuePair).map(each -> each.connection).ifPresent(CmConnection::onCommEstablished);
            case IBV_EVENT_QP_LAST_WQE_REACHED ->
                Optional.ofNullable(queuePair).ifPresent(NativeQueuePair::onLastWqeReached);
            case IBV_EVENT_QP_FATAL, IBV_EVENT_QP_REQ_ERR, IBV_EVENT_QP_ACCESS_ERR -> {
                if (queuePair != null) {
                    queuePair.onEndedExternally(
                            ErrorMapping.ofEvent(type, libraries.text(Symbol.IBV_EVENT_TYPE_STR, type)));
                }
            }
            default -> {}
        }
    }

    /**
     * Drains every CQ periodically. An adapter reports a failed request only by its completion, and the application may
     * be waiting for the queue pair's end without polling.
     */
    void schedulePeriodicDrain() {
        if (!drainScheduled && fatal == null && !queuePairs.isEmpty()) {
            drainScheduled = true;
            var _ = device.loop.schedule(DRAIN_INTERVAL, () -> {
                drainScheduled = false;
                List.copyOf(completionQueues.values()).forEach(NativeCompletionQueue::drain);
                schedulePeriodicDrain();
            });
        }
    }

    void processCompletionEvents() {
        long answer = scratch.address();
        for (int count = 0; count < BUDGET; count++) {
            if (!fetch(Symbol.IBV_GET_CQ_EVENT, device.completionChannel.address, answer, answer + Long.BYTES)) {
                return;
            }
            long queue = Downcalls.pointerAt(answer);
            libraries.call(Symbol.IBV_ACK_CQ_EVENTS, queue, 1);
            Optional.ofNullable(completionQueues.get(queue)).ifPresent(NativeCompletionQueue::onCompletionEvent);
        }
    }

    void onDeviceLost() {
        device.loop.ignore(Context.ASYNC_FD.get(device.context.address));
        device.loop.ignore(CompChannel.FD.get(device.completionChannel.address));
        fail("was removed, or has failed; close it, and open it again once it is back");
    }

    void onCrash(Throwable cause) {
        System.getLogger("dev.verbena")
                .log(System.Logger.Level.ERROR, "device " + device.info().name() + " failed", cause);
        fail("failed: " + cause);
    }

    private void fail(String what) {
        if (fatal == null) {
            Failure failure =
                    new Failure(Reason.DEVICE_ERROR, "device " + device.info().name() + ' ' + what);
            fatal = failure;
            events.onFailed(failure);
            endAll(_ -> true, failure);
            queuePairs.values().forEach(NativeQueuePair::onLastWqeReached);
            device.cmChannel.onDeviceFailed(failure);
        }
    }

    void endAll(Predicate<NativeQueuePair> which, Failure failure) {
        queuePairs.values().stream().filter(which).toList().forEach(queuePair -> queuePair.end(failure));
    }
}
