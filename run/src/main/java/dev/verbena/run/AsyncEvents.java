package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_COMM_EST;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_CQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_DEVICE_FATAL;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_PORT_ACTIVE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_PORT_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_ACCESS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_FATAL;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_LAST_WQE_REACHED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_REQ_ERR;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Resource;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Status;
import dev.verbena.Verbena;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** Turns the device's events into those of {@code ibv_get_async_event}. It runs on the device's worker. */
final class AsyncEvents {
    /** For the queue pairs and the shared receive queues. */
    final EventQueue queue;

    /** The objects that stand for completion queues and shared receive queues. A queue pair has its own as its attachment. */
    final Map<Resource, IbvObject> sources = new ConcurrentHashMap<>();

    volatile boolean isPortDown;

    private final Adapter adapter;
    private final Device device;
    private final Explanations explanations;

    AsyncEvents(Adapter adapter) {
        this.adapter = adapter;
        device = adapter.device;
        explanations = adapter.explanations;
        queue = adapter.worker.createEventQueue(this::onEvent);
        // A thread that always waits would keep the device's own from its long naps.
        if (!adapter.faults.all.outages().isEmpty()) {
            Thread.ofPlatform().daemon().name("verbena-port").start(this::followDevice);
        }
    }

    private void followDevice() {
        try {
            while (true) {
                device.events().next(Verbena.FOREVER).ifPresent(this::onEvent);
            }
        } catch (RdmaException | IllegalStateException closed) {
            // The process is ending.
        }
    }

    private void onEvent(Event event) {
        switch (event) {
            case Event.PortChanged(boolean isActive) -> {
                isPortDown = !isActive;
                raiseEverywhere(isActive ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
            }
            case Event.DeviceFailed _ -> raiseEverywhere(IBV_EVENT_DEVICE_FATAL);
            case Event.Connected connected -> CmConnection.onEvent(adapter, connected.queuePair(), event);
            case Event.ConnectFailed failed -> CmConnection.onEvent(adapter, failed.queuePair(), event);
            case Event.CommunicationEstablished(QueuePair queuePair) -> raise(queuePair, IBV_EVENT_COMM_EST);
            case Event.ReceivesLow(SharedReceiveQueue low) -> {
                if (sources.get(low) instanceof IbvSrq srq) {
                    srq.onLimitReached();
                }
            }
            case Event.CompletionQueueOverrun(CompletionQueue overrun) -> {
                if (sources.get(overrun) instanceof IbvCq cq) {
                    explanations.give(cq.overrun());
                }
                raise(overrun, IBV_EVENT_CQ_ERR);
            }
            case Event.Disconnected(QueuePair queuePair, Failure failure) -> {
                // What befalls the device or a completion queue also ends queue pairs, so nobody has to wait for it.
                device.events().poll(this::onEvent, Integer.MAX_VALUE);
                onEnded(queuePair, failure);
                CmConnection.onEvent(adapter, queuePair, event);
            }
            default -> {}
        }
    }

    /** A program may destroy a queue pair as soon as it has polled the failure, and so before the event is taken. */
    void onDestroying(IbvQp qp) {
        qp.queuePair
                .failure()
                .filter(failure -> failure.reason() != Reason.CONNECTION_LOST)
                .ifPresent(failure -> explain(qp, failure));
    }

    private void explain(IbvQp qp, Failure failure) {
        QueuePair queuePair = qp.queuePair;
        // A request that was bound to fail has been explained at its post. A reset forgets the failure before it
        // forgets that.
        if (failure.reason() != Reason.CLOSED
                && failure.reason() != Reason.DISCONNECTED
                && !qp.sends.isDoomed
                && queuePair.failure().equals(Optional.of(failure))) {
            explanations.give(queuePair + " has entered the error state: " + failure.message());
        }
    }

    private void onEnded(QueuePair queuePair, Failure failure) {
        if (!(queuePair.attachment() instanceof IbvQp qp)
                || qp.isResetting
                || queuePair.failure().isEmpty()) {
            return;
        }
        explain(qp, failure);
        Status refusal = queuePair.refusal().orElse(null);
        if (refusal == Status.REMOTE_ACCESS_ERROR) {
            raise(queuePair, IBV_EVENT_QP_ACCESS_ERR);
        } else if (refusal == Status.REMOTE_INVALID_REQUEST) {
            raise(queuePair, IBV_EVENT_QP_REQ_ERR);
        } else if (refusal != null || failure.reason() == Reason.OVERRUN || failure.reason() == Reason.DEVICE_ERROR) {
            raise(queuePair, IBV_EVENT_QP_FATAL);
        }
        if (qp.srq != null) {
            raise(queuePair, IBV_EVENT_QP_LAST_WQE_REACHED);
        }
    }

    private void raiseEverywhere(int type) {
        adapter.contexts.values().forEach(context -> context.events.add(null, type));
    }

    private void raise(Resource resource, int type) {
        if ((resource instanceof QueuePair queuePair ? queuePair.attachment() : sources.get(resource))
                instanceof IbvObject source) {
            source.context.events.add(source, type);
        }
    }
}
