package dev.verbena.system.schedule;

import static dev.verbena.system.schedule.ScheduleCounters.require;
import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * One queue pair, the requests that it will post, and the checks on what comes of them.
 *
 * <p>Its memory has three areas of one size: noise that never changes, where its Reads land, and where the peer's Writes
 * land. Each request has a range of its own, at the same place in each area.
 */
final class QueuePairWorkload {
    private static final int INLINE = 64;

    final QueuePair queuePair;

    private final DeviceQueues node;
    private final RandomGenerator random;
    private final ScheduleCounters counters;
    private final long area;
    private final Region memory;
    private final RemoteRegion remote;
    private final List<Step> plan = new ArrayList<>();
    private @Nullable QueuePairWorkload peer;
    private int posted;

    /** The requests before this one have completed. An unsignalled one counts once a later one completes. */
    private int completed;

    private int succeeded;

    /** The position in the peer's planned requests up to which its messages have arrived. */
    private int heard;

    private boolean receiveFailed;
    private boolean disconnectedItself;

    QueuePairWorkload(DeviceQueues node, int steps, int largest, RandomGenerator random, ScheduleCounters counters)
            throws RdmaException {
        this.node = node;
        this.random = random;
        this.counters = counters;
        int depth = random.nextInt(2, 17);
        queuePair = node.createQueuePair(depth);
        area = (long) steps * largest;
        memory = queuePair.domain().allocate(3 * area);
        byte[] noise = new byte[(int) area];
        random.nextBytes(noise);
        memory.segment().copyFrom(MemorySegment.ofArray(noise));
        remote = queuePair
                .share(memory, 0, memory.length(), Access.REMOTE_READ, Access.REMOTE_WRITE)
                .remote();
        for (int i = 0, quiet = 0; i < steps; i++) {
            // A Send comes last, so that the peer knows when it has had everything.
            boolean last = i == steps - 1;
            Opcode opcode =
                    List.of(Opcode.SEND, Opcode.SEND, Opcode.WRITE, Opcode.READ).get(last ? 0 : random.nextInt(4));
            boolean signalled = last || quiet == depth - 1 || random.nextInt(3) > 0;
            quiet = signalled ? 0 : quiet + 1;
            int length = random.nextInt(1 + (random.nextBoolean() ? largest : Math.min(largest, INLINE)));
            plan.add(new Step(opcode, (long) i * largest, length, signalled));
        }
    }

    void join(QueuePairWorkload other) {
        queuePair.setAttachment(this);
        peer = other;
        node.postReceive(queuePair);
    }

    QueuePairWorkload peer() {
        return requireNonNull(peer);
    }

    boolean hasEnded() {
        return queuePair.state() == QueuePairState.ERROR;
    }

    boolean isDone() {
        return succeeded == plan.size() && heard == peer().plan.size();
    }

    /** Posts a few requests if it can, also after the queue pair has ended. Returns how many. */
    int post() {
        if (queuePair.state() != QueuePairState.READY_TO_SEND && !hasEnded()) {
            return 0;
        }
        SendQueue queue = queuePair.sendQueue();
        for (int batch = random.nextInt(1, 6); batch > 0 && posted < plan.size() && queue.available() > 0; batch--) {
            // Corruption during the handshake may have left no Read depth.
            if (plan.get(posted).opcode == Opcode.READ
                    && queuePair.peer().map(info -> info.outboundReads() == 0).orElse(false)) {
                Step read = plan.get(posted);
                plan.set(posted, new Step(Opcode.WRITE, read.offset, read.length, read.signalled));
            }
            Step step = plan.get(posted);
            StagedSend staged = context(queue, posted++, step);
            if (!step.signalled) {
                staged.unsignalled();
            }
            if (random.nextInt(10) == 0) {
                staged.fenced();
            }
        }
        return queue.flush();
    }

    private StagedSend context(SendQueue queue, int id, Step step) {
        if (step.opcode == Opcode.SEND) {
            peer().node.postReceive(peer().queuePair);
            if (step.length <= INLINE && random.nextBoolean()) {
                return queue.sendInline(id, memory.segment(), step.offset, step.length);
            }
        }
        int first = random.nextBoolean() ? step.length : random.nextInt(step.length + 1);
        long local = (step.opcode == Opcode.READ ? area : 0) + step.offset;
        StagedSend staged = switch (step.opcode) {
            case WRITE -> queue.write(id, memory, local, first, peer().remote, 2 * area + step.offset);
            case READ -> queue.read(id, memory, local, first, peer().remote, step.offset);
            default -> queue.send(id, memory, local, first);
        };
        return first == step.length ? staged : staged.and(memory, local + first, step.length - first);
    }

    void onSendCompletion(int id, Opcode opcode, Status status) {
        require(id >= completed && id < posted, "request %d completed twice, out of order or unposted", id);
        require(opcode == plan.get(id).opcode, "request %d completed as a %s", id, opcode);
        require(plan.get(id).signalled || status != Status.SUCCESS, "unsignalled request %d was reported", id);
        for (; completed <= id; completed++) {
            require(completed == id || !plan.get(completed).signalled, "request %d never completed", completed);
            if (completed < id || status == Status.SUCCESS) {
                onSuccess(plan.get(completed));
            } else {
                counters.count("failed requests");
            }
        }
    }

    private void onSuccess(Step step) {
        require(succeeded++ == completed, "request %d succeeded after one had failed", completed);
        counters.count(step.signalled ? step.opcode + " done" : "unsignalled done");
        if (step.opcode == Opcode.READ) {
            require(step.in(this, area).mismatch(step.in(peer(), 0)) < 0, "Read %d is damaged", completed);
            requireWritesLanded(completed);
        }
    }

    void onReceive(Status status, MemorySegment message) {
        if (status != Status.SUCCESS) {
            receiveFailed = true;
            return;
        }
        require(!receiveFailed, "a message arrived after a receive had failed");
        QueuePairWorkload sender = peer();
        int next = sender.nextSend(heard);
        require(next < sender.posted, "a message arrived that was not sent, or arrived twice");
        require(
                sender.plan.get(next).in(sender, 0).mismatch(message) < 0,
                "message %d is damaged, or another came in its place",
                next);
        sender.requireWritesLanded(next);
        heard = next + 1;
        counters.count(node.sharesReceives() ? "shared receives done" : "receives done");
    }

    private int nextSend(int from) {
        int index = from;
        while (index < plan.size() && plan.get(index).opcode != Opcode.SEND) {
            index++;
        }
        return index;
    }

    private void requireWritesLanded(int before) {
        for (int i = 0; i < before; i++) {
            Step step = plan.get(i);
            require(
                    step.opcode != Opcode.WRITE || step.in(peer(), 2 * area).mismatch(step.in(this, 0)) < 0,
                    "Write %d is damaged, or was overtaken by request %d",
                    i,
                    before);
        }
    }

    void disconnect(boolean abruptly) throws RdmaException {
        disconnectedItself |= !hasEnded();
        if (abruptly) {
            queuePair.modify(QueuePairState.ERROR);
        } else {
            queuePair.disconnect();
        }
    }

    /** Both ends have ended, the whole plan is posted, and all is polled. */
    void requireAccountedFor(boolean mustSucceed) {
        Failure failure = queuePair.failure().orElseThrow();
        counters.countEnd(failure);
        SendQueue queue = queuePair.sendQueue();
        require(completed == plan.size(), "request %d never completed; %s", completed, failure);
        require(queue.available() == queue.depth(), "the send queue did not get all its places back");
        require(isDone() || !mustSucceed, "work failed for no good reason: %s", failure);
        if (failure.reason() == Reason.DISCONNECTED && !disconnectedItself) {
            int missing = peer().nextSend(heard);
            require(
                    missing >= peer().succeeded,
                    "message %d was sent and never arrived, yet the connection ended in order",
                    missing);
        }
    }

    void close() {
        queuePair.close();
        memory.close();
    }

    private record Step(Opcode opcode, long offset, int length, boolean signalled) {
        MemorySegment in(QueuePairWorkload end, long area) {
            return end.memory.segment().asSlice(area + offset, length);
        }
    }
}
