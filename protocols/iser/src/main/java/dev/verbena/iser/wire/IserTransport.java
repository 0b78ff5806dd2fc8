package dev.verbena.iser.wire;

import dev.verbena.CompletionHandler;
import dev.verbena.ConnectParameters;
import dev.verbena.Isolation;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Endpoint;
import dev.verbena.common.Threads;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * iSER on a queue pair (RFC 7145).
 *
 * <p>One task of a worker posts and polls, in order and in batches, and runs the receiver and all callbacks. Other threads add work
 * requests to a concurrent queue, and schedule that task. While the owner asks for no PDUs, they stay in their receive slots.
 */
public final class IserTransport implements PduTransport {
    /** For a window of commands with their unsolicited data, and for the PDUs that stand outside the window. */
    private static final int RECEIVES = 3 * 64 + 16;

    private static final int SLOT_BYTES = IserHeader.BYTES + Pdu.HEADER_BYTES + 256 + SHORT_DATA + 4;
    private static final int SEND_SLOTS = 64;
    private static final int SEND_DEPTH = 2 * SEND_SLOTS + 2;
    private static final int READ_DEPTH = 16;
    private static final long NOT_A_RECEIVE = -1;
    private static final Receiver DRAINING = _ -> false;

    public final QueuePair queuePair;

    private final Worker worker;
    private final Task task;
    private final Endpoint endpoint;
    private final Queue<WorkRequest> unposted = new ConcurrentLinkedQueue<>();
    private final AtomicInteger unsent = new AtomicInteger();

    // The owner sets the first and then reads the second, and a failure does the reverse. So no failure misses a
    // waiter.
    private volatile @Nullable Waiter waiter;
    private volatile @Nullable Throwable failure;

    // Only the task uses these.
    private final ArrayDeque<WorkRequest> posted = new ArrayDeque<>();
    private final ArrayDeque<ReceivedMessage> arrivals = new ArrayDeque<>();
    private final ArrayDeque<Runnable> afterBatch = new ArrayDeque<>();
    private final CompletionHandler handler = this::onCompletion;
    private boolean isRunning;
    private int completed;
    private long lentSlot = -1;
    private long sendsPosted;
    private long sendsDone;

    public IserTransport(Worker worker, ProtectionDomain domain, Isolation isolation) throws RdmaException {
        this.worker = worker;
        task = worker.newTask(this::run);
        Endpoint.Layout layout = new Endpoint.Layout(RECEIVES, SLOT_BYTES, SEND_SLOTS, SLOT_BYTES, SEND_DEPTH, 1, 0);
        // Not every way for a connection to end flushes a request.
        endpoint = new Endpoint(worker, domain, isolation, worker.createEventQueue(_ -> task.schedule()), layout);
        queuePair = endpoint.queuePair;
    }

    public ConnectParameters parameters(boolean invalidation) {
        int depth = Endpoint.readDepth(worker.device(), READ_DEPTH);
        return ConnectParameters.defaults()
                .withPrivateData(IserHeader.privateData(invalidation))
                .withReadDepths(depth, depth);
    }

    @Override
    public Pdu receiveUntil(Receiver receiver) throws IOException {
        Waiter asking = new Waiter(receiver, new CompletableFuture<>());
        waiter = asking;
        Throwable cause = failure;
        if (cause != null) {
            asking.last.completeExceptionally(cause);
        }
        task.schedule();
        return Threads.await(asking.last);
    }

    @Override
    public void drain() throws IOException {
        receiveUntil(DRAINING);
    }

    private void run() {
        if (failure != null) {
            return;
        }
        isRunning = true;
        try {
            boolean ended = queuePair.state() == QueuePairState.ERROR;
            endpoint.completions.poll(handler, RECEIVES + SEND_DEPTH);
            for (; completed > 0; completed--) {
                finish(posted.removeFirst());
            }
            for (Waiter asking = waiter; asking != null && !asking.last.isDone() && deliverTo(asking); ) {}
            if (ended && arrivals.isEmpty()) {
                throw new RdmaException(queuePair.failure().orElseThrow());
            }
            post();
            endpoint.completions.requestTask(task);
        } catch (RdmaException | RuntimeException | Error e) {
            fail(e);
        } finally {
            isRunning = false;
            while (!afterBatch.isEmpty()) {
                afterBatch.remove().run();
            }
        }
    }

    private boolean isInTask() {
        return worker.isCurrentThread() && isRunning;
    }

    @Override
    public void afterBatch(Runnable action) {
        if (isInTask()) {
            afterBatch.add(action);
        } else {
            action.run();
        }
    }

    /** Returns whether there may be more. A bad message ends only the wait, so that a Reject can still be sent. */
    private boolean deliverTo(Waiter asking) {
        if (asking.receiver.equals(DRAINING)) {
            arrivals.clear();
            return unsent.get() == 0 && asking.last.complete(new Pdu());
        }
        if (lentSlot >= 0) {
            endpoint.postReceive(lentSlot);
        }
        ReceivedMessage arrival = arrivals.poll();
        lentSlot = arrival == null ? -1 : arrival.slot;
        if (arrival == null) {
            return false;
        }
        try {
            MemorySegment message = endpoint.received(arrival.slot, arrival.length);
            if (IserHeader.opcodeOf(message) == IserHeader.HELLO) {
                int reads = queuePair.peer().orElseThrow().outboundReads();
                add(new Hello(MemorySegment.ofArray(IserHeader.replyTo(message, reads))));
                return true;
            }
            Pdu pdu = IserHeader.decode(message);
            if (asking.receiver.take(pdu)) {
                asking.last.complete(pdu);
            }
        } catch (IOException e) {
            asking.last.completeExceptionally(e);
        }
        return true;
    }

    private void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status == Status.SUCCESS && id == NOT_A_RECEIVE) {
            completed++;
        } else if (status == Status.SUCCESS) {
            arrivals.add(new ReceivedMessage(id, length));
        }
    }

    private void finish(WorkRequest work) {
        unsent.decrementAndGet();
        sendsDone += work instanceof RdmaRead ? 0 : 1;
        switch (work) {
            case RdmaRead read -> read.whenDone.run();
            case Message message -> message.whenSent.run();
            case Hello _ -> {}
        }
    }

    private void post() {
        SendQueue sends = queuePair.sendQueue();
        for (WorkRequest work;
                sends.available() > 2 && sendsPosted - sendsDone < SEND_SLOTS && (work = unposted.poll()) != null; ) {
            posted.add(work);
            switch (work) {
                case RdmaRead(Transfer data, Runnable _) ->
                    sends.read(NOT_A_RECEIVE, data.local, data.offset, data.length, data.remote, data.remoteOffset);
                case Hello(MemorySegment bytes) -> {
                    endpoint.sendSlot(sendsPosted).copyFrom(bytes);
                    stageSend(IserHeader.BYTES);
                }
                case Message(Transfer data, Pdu pdu, Runnable _) -> {
                    if (data != null) {
                        sends.write(NOT_A_RECEIVE, data.local, data.offset, data.length, data.remote, data.remoteOffset)
                                .unsignalled();
                    }
                    StagedSend send = stageSend(IserHeader.encode(pdu, endpoint.sendSlot(sendsPosted)));
                    if (pdu.bufferToInvalidate != null) {
                        send.invalidating(pdu.bufferToInvalidate);
                    }
                }
            }
        }
        endpoint.flush();
    }

    private StagedSend stageSend(int length) {
        return queuePair.sendQueue().send(NOT_A_RECEIVE, endpoint.region, endpoint.sendOffset(sendsPosted++), length);
    }

    @Override
    public void send(List<Pdu> pdus, Runnable whenSent) {
        for (Pdu pdu : pdus) {
            add(new Message(null, pdu, pdu.equals(pdus.getLast()) ? whenSent : () -> {}));
        }
    }

    /** Writes to the peer's memory, and sends a PDU behind that. */
    public void writeThenSend(@Nullable Transfer data, Pdu pdu, Runnable whenSent) {
        add(new Message(data, pdu, whenSent));
    }

    /** Reads from the peer's memory. {@code whenDone} runs on the worker, unless the transport fails first. */
    public void rdmaRead(Transfer data, Runnable whenDone) {
        add(new RdmaRead(data, whenDone));
    }

    private void add(WorkRequest work) {
        if (unsent.incrementAndGet() > MAX_UNSENT) {
            abort("the peer takes no replies");
            return;
        }
        unposted.add(work);
        if (!isInTask()) {
            task.schedule();
        }
    }

    @Override
    public void abort(String why) {
        fail(new IOException(why));
    }

    private synchronized void fail(Throwable cause) {
        if (failure == null) {
            failure = cause;
            Waiter asking = waiter;
            if (asking != null) {
                asking.last.completeExceptionally(cause);
            }
        }
    }

    @Override
    public void reset(String why) {
        abort(why);
        endpoint.queuePair.abort();
    }

    @Override
    public void close() {
        abort("the connection is closed");
        // This also waits for a run of the task that began before the failure.
        Threads.runOn(worker, endpoint::handOver);
        if (unsent.get() > 0) {
            endpoint.queuePair.abort();
        }
        endpoint.close();
    }

    /** An RDMA Read or Write. */
    public record Transfer(Region local, long offset, int length, RemoteRegion remote, long remoteOffset) {}

    private record Waiter(Receiver receiver, CompletableFuture<Pdu> last) {}

    private record ReceivedMessage(long slot, long length) {}

    private sealed interface WorkRequest {}

    private record Message(@Nullable Transfer data, Pdu pdu, Runnable whenSent) implements WorkRequest {}

    private record RdmaRead(Transfer data, Runnable whenDone) implements WorkRequest {}

    private record Hello(MemorySegment bytes) implements WorkRequest {}
}
