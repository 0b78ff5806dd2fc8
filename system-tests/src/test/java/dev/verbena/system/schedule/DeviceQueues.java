package dev.verbena.system.schedule;

import static dev.verbena.system.schedule.ScheduleCounters.require;
import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Status;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** What the queue pairs of one device share: a completion queue, receive buffers, and perhaps a receive queue. */
final class DeviceQueues {
    private final Device device;
    private final CompletionQueue completions;
    private final @Nullable SharedReceiveQueue shared;
    private final int slots;
    private final int slotSize;

    /** Each receive has a slot that no other ever had, whose number is its id. */
    private final Region buffers;

    private final BitSet outstanding = new BitSet();
    private int posted;

    /** {@code requests} is the most that will ever be posted on the receive queues, and again on the send queues. */
    DeviceQueues(Device device, int requests, int slotSize, boolean shares) throws RdmaException {
        this.device = device;
        this.slots = requests;
        this.slotSize = slotSize;
        completions = device.createCompletionQueue(2 * requests);
        buffers = device.defaultDomain().allocate((long) slots * slotSize);
        shared = shares && device.capabilities().features().contains(Feature.SHARED_RECEIVE_QUEUES)
                ? device.defaultDomain().createSharedReceiveQueue(slots, 1)
                : null;
    }

    QueuePair createQueuePair(int sendDepth) throws RdmaException {
        QueuePairOptions options = QueuePairOptions.reliable(completions)
                .withDepths(sendDepth, slots)
                .withSegments(2, 1);
        return device.defaultDomain().createQueuePair(shared == null ? options : options.withSharedReceives(shared));
    }

    boolean sharesReceives() {
        return shared != null;
    }

    void postReceive(QueuePair queuePair) {
        ReceiveQueue queue = shared == null ? queuePair.receiveQueue() : shared.receiveQueue();
        outstanding.set(posted);
        queue.receive(posted, buffers, (long) posted * slotSize, slotSize);
        posted++;
        queue.flush();
    }

    int poll(int limit) {
        return completions.poll(this::onCompletion, limit);
    }

    private void onCompletion(QueuePair queuePair, long id, Opcode opcode, Status status, long length, int immediate) {
        QueuePairWorkload end = (QueuePairWorkload) requireNonNull(queuePair.attachment());
        if (!opcode.isReceive()) {
            end.onSendCompletion((int) id, opcode, status);
            return;
        }
        require(outstanding.get((int) id), "receive %d completed twice, or was never posted", id);
        outstanding.clear((int) id);
        end.onReceive(status, buffers.segment().asSlice(id * slotSize, length));
    }

    /** All queue pairs have ended, and all is polled. Only a shared queue keeps receives, and only unused ones. */
    void requireAllReceivesBack() {
        int kept = shared == null ? 0 : slots - shared.receiveQueue().available();
        require(outstanding.cardinality() == kept, "receives %s never completed", outstanding);
        require(
                outstanding.isEmpty() || outstanding.nextSetBit(0) == posted - kept,
                "of the shared receives %s, some were taken and never completed",
                outstanding);
    }

    void close() {
        if (shared != null) {
            shared.close();
        }
        completions.close();
        buffers.close();
    }
}
