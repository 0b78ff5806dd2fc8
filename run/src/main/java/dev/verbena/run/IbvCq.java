package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EOVERFLOW;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.verbena.CompletionQueue;
import dev.verbena.EventQueue;
import dev.verbena.PollSet;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.VerbsStructs.Cq;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.Mistake;
import dev.verbena.run.guard.StallWatch;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A completion queue. Its monitor lets one thread poll at a time. */
final class IbvCq extends IbvObject {
    /** A program that spins on a queue would keep its core from the peer and from the JIT compiler for a whole time slice. */
    private static final int EMPTY_POLLS_FOR_EACH_YIELD = 32;

    final CompletionQueue queue;

    private final @Nullable IbvCompChannel channel;
    private final EventQueue notifications;
    private final CompletionWriter writer;
    private final StallWatch.@Nullable Polled polls;
    private final PollSet worker = new PollSet();

    /** The completions of other queue pairs that {@link #purge} has had to take. They are handed out first. */
    private final ArrayDeque<byte[]> setAside = new ArrayDeque<>();

    private boolean hasOverrun;
    private int emptyPolls;
    private volatile boolean isArmed;

    /** Whether a queue pair has named it for its receives. No peer waits for the completions of Sends to be polled. */
    volatile boolean takesReceives;

    IbvCq(IbvContext context, long address, int depth, long cqContext, @Nullable IbvCompChannel channel, int vector)
            throws Refusal, RdmaException {
        super(context, address, channel);
        Refusal.requireAtMost(vector, 0, "comp_vector");
        this.channel = channel;
        queue = adapter.device.createCompletionQueue(roundedUp(depth));
        notifications = adapter.device.createEventQueue(this::onNotified);
        writer = new CompletionWriter(adapter);
        polls = adapter.guard == null ? null : adapter.guard.stalls().watch(() -> takesReceives && hasCompletions());
        worker.add(queue.worker());
        adapter.asyncEvents.sources.put(queue, this);
        Cq.CQ_CONTEXT.set(address, cqContext);
        Cq.CQE.set(address, queue.depth());
        if (channel != null) {
            Cq.CHANNEL.set(address, channel.address);
            channel.countQueues(1);
        }
    }

    /** As on {@code rxe} and {@code mlx5}, a queue holds one less than a power of two. */
    private int roundedUp(int depth) throws Refusal {
        if (depth == 0) {
            throw Refusal.invalid("cqe must be at least 1");
        }
        return 2 * Integer.highestOneBit(Refusal.requireAtMost(depth, adapter.limits.of(DeviceAttr.MAX_CQE), "cqe"))
                - 1;
    }

    synchronized void resize(int depth) throws Refusal, RdmaException {
        queue.resize(roundedUp(depth));
        Cq.CQE.set(address, queue.depth());
    }

    @SuppressWarnings("ThreadPriorityCheck") // Nothing depends on the yield but speed.
    synchronized int poll(int limit, long out) throws Refusal {
        if (limit <= 0) {
            return Refusal.requireAtMost(limit, 0, "num_entries");
        }
        Refusal.requirePointer(out, "wc");
        int count = setAside.isEmpty() ? 0 : takeSetAside(limit, out);
        if (count == 0) {
            count = take(limit, out);
        }
        if (isArmed && count < limit) {
            leaveToDevice();
        }
        if (polls != null) {
            polls.onPoll(count);
        }
        emptyPolls = count > 0 ? 0 : emptyPolls + 1;
        if (emptyPolls == EMPTY_POLLS_FOR_EACH_YIELD) {
            emptyPolls = 0;
            Thread.yield();
        }
        return count;
    }

    private int take(int limit, long out) throws Refusal {
        try {
            if (!hasOverrun) {
                return queue.poll(writer.to(out), limit);
            }
        } catch (UncheckedIOException overrun) {
            hasOverrun = true;
            adapter.explanations.give(overrun());
        }
        throw Refusal.ordinary(EOVERFLOW, "the queue has overrun");
    }

    Mistake overrun() {
        return new Mistake(
                        Check.QUEUE,
                        "a completion queue of " + queue.depth() + " entries has overrun",
                        "make it as deep as the queues that report to it, together, or poll it sooner")
                .with("created", createdAt);
    }

    private boolean hasCompletions() {
        try {
            return queue.await(Duration.ZERO);
        } catch (RdmaException closedOrOverrun) {
            return false;
        }
    }

    private int takeSetAside(int limit, long out) {
        int count = Math.min(limit, setAside.size());
        for (int index = 0; index < count; index++) {
            MemorySegment.copy(setAside.removeFirst(), 0, MEMORY, JAVA_BYTE, out + index * Wc.BYTES, (int) Wc.BYTES);
        }
        return count;
    }

    /** Takes all that is in the queue, and drops the completions of one queue pair. */
    synchronized void purge(int queuePair) throws Refusal {
        setAside.removeIf(wc -> MemorySegment.ofArray(wc).get(JAVA_INT_UNALIGNED, Wc.QP_NUM.offset()) == queuePair);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment wc = arena.allocate(Wc.BYTES, Long.BYTES);
            while (take(1, wc.address()) > 0) {
                if (Wc.QP_NUM.get(wc.address()) != queuePair) {
                    setAside.addLast(wc.toArray(JAVA_BYTE));
                    hasOverrun = setAside.size() > queue.depth();
                }
            }
        }
    }

    void requestNotification(boolean solicitedOnly) {
        if (channel == null) {
            return;
        }
        isArmed = true;
        if (solicitedOnly) {
            queue.requestSolicitedEvent(notifications);
        } else {
            queue.requestNextEvent(notifications);
        }
        leaveToDevice();
    }

    /** The program is about to sleep on its channel, where the device cannot see it. So the device's thread must not wait for another poll. */
    private void leaveToDevice() {
        synchronized (worker) {
            worker.beginSleep();
            worker.endSleep();
        }
    }

    private void onNotified() {
        isArmed = false;
        if (channel != null) {
            channel.events.add(this, 0);
        }
    }

    @Override
    synchronized void release() {
        adapter.asyncEvents.sources.remove(queue);
        queue.close();
        if (polls != null) {
            polls.close();
        }
        if (channel != null) {
            channel.events.drop(this);
            channel.countQueues(-1);
        }
    }

    @Override
    String acknowledgingCall() {
        return channel == null ? super.acknowledgingCall() : "ibv_ack_cq_events";
    }

    @Override
    public String toString() {
        return "completion queue";
    }
}
