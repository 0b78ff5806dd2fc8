package dev.verbena.iser.wire;

import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Limit;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.common.Closer;
import dev.verbena.common.QueuePairs;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * iSER on a queue pair (RFC 7145).
 *
 * <p>Only the receiving thread posts and polls, in order and in batches, and it runs all callbacks. Other threads add work requests
 * to a concurrent queue, and wake the receiving thread with {@link #flush}.
 */
public final class IserTransport implements PduTransport {
    /** For a window of commands with their unsolicited data, and for the PDUs that stand outside the window. */
    public static final int RECEIVES = 3 * 64 + 16;

    private static final int SLOT_BYTES = IserHeader.BYTES + Pdu.HEADER_BYTES + 256 + SHORT_DATA + 4;
    private static final int SEND_SLOTS = 64;
    private static final int SEND_DEPTH = 2 * SEND_SLOTS + 2;
    private static final int READ_DEPTH = 16;

    /** A receive's id is its slot. */
    private static final long NOT_A_RECEIVE = -1;

    /** Not every way for a connection to end flushes a request. */
    private static final Duration TICK = Duration.ofMillis(500);

    public final QueuePair queuePair;

    private final Closer closer = new Closer();
    private final Device device;
    private final Region slots;
    private final CompletionQueue completions;
    private final Thread owner = Thread.currentThread();
    private final Queue<WorkRequest> unposted = new ConcurrentLinkedQueue<>();
    private final AtomicInteger unsent = new AtomicInteger();
    private final ArrayDeque<WorkRequest> posted = new ArrayDeque<>();
    private final ArrayDeque<ReceivedMessage> arrivals = new ArrayDeque<>();
    private final CompletionHandler handler = this::onCompletion;
    private volatile @Nullable String failure;
    private int completed;
    private int lentSlot = -1;
    private long sendsPosted;
    private long sendsDone;

    public IserTransport(Device device, ProtectionDomain domain) throws RdmaException {
        this.device = device;
        try {
            slots = closer.add(domain.allocate((long) (RECEIVES + SEND_SLOTS) * SLOT_BYTES));
            completions = closer.add(device.createCompletionQueue(RECEIVES + SEND_DEPTH));
            queuePair = closer.add(domain.createQueuePair(QueuePairOptions.reliable(completions)
                    .withDepths(SEND_DEPTH, RECEIVES)
                    .withInlineSize(0)
                    .withEvents(device.createEventQueue())));
            for (int slot = 0; slot < RECEIVES; slot++) {
                postReceive(slot);
            }
            queuePair.receiveQueue().flush();
        } catch (RdmaException | RuntimeException e) {
            closer.close();
            throw e;
        }
    }

    public ConnectParameters parameters(boolean invalidation) {
        int depth = (int) Math.min(READ_DEPTH, device.capabilities().limit(Limit.READ_DEPTH));
        return ConnectParameters.defaults()
                .withPrivateData(IserHeader.privateData(invalidation))
                .withReadDepths(depth, depth);
    }

    private void postReceive(int slot) {
        queuePair.receiveQueue().receive(slot, slots, (long) slot * SLOT_BYTES, SLOT_BYTES);
    }

    @Override
    public Pdu receive() throws IOException {
        while (true) {
            if (lentSlot >= 0) {
                postReceive(lentSlot);
                lentSlot = -1;
            }
            while (arrivals.isEmpty() || failure != null) {
                poll();
            }
            ReceivedMessage arrival = arrivals.removeFirst();
            lentSlot = arrival.slot;
            MemorySegment message = slots.segment().asSlice((long) arrival.slot * SLOT_BYTES, arrival.length);
            if (IserHeader.opcodeOf(message) != IserHeader.HELLO) {
                return IserHeader.decode(message);
            }
            add(new Hello(MemorySegment.ofArray(
                    IserHeader.replyTo(message, queuePair.peer().orElseThrow().outboundReads()))));
        }
    }

    private void poll() throws IOException {
        boolean ended = queuePair.state() == QueuePairState.ERROR;
        if (failure != null) {
            throw new IOException(failure);
        }
        // Receives are reposted before any answer can let the peer send more.
        queuePair.receiveQueue().flush();
        post();
        int count = completions.poll(handler, RECEIVES + SEND_DEPTH);
        for (; completed > 0; completed--) {
            finish(posted.removeFirst());
        }
        if (ended && arrivals.isEmpty()) {
            throw new RdmaException(queuePair.failure().orElseThrow());
        }
        if (count == 0) {
            completions.await(TICK);
        }
    }

    private void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status == Status.SUCCESS && id == NOT_A_RECEIVE) {
            completed++;
        } else if (status == Status.SUCCESS) {
            arrivals.add(new ReceivedMessage((int) id, (int) length));
        }
    }

    private void finish(WorkRequest work) {
        unsent.decrementAndGet();
        switch (work) {
            case RdmaRead rdmaRead -> rdmaRead.whenDone.run();
            case Hello _ -> sendsDone++;
            case Message message -> {
                sendsDone++;
                message.whenSent.run();
            }
        }
    }

    private void post() {
        SendQueue sends = queuePair.sendQueue();
        for (WorkRequest work;
                sends.available() > 2 && sendsPosted - sendsDone < SEND_SLOTS && (work = unposted.poll()) != null; ) {
            posted.add(work);
            long at = (RECEIVES + sendsPosted % SEND_SLOTS) * SLOT_BYTES;
            MemorySegment slot = slots.segment().asSlice(at, SLOT_BYTES);
            switch (work) {
                case RdmaRead(Transfer data, Runnable _) ->
                    sends.read(NOT_A_RECEIVE, data.local, data.offset, data.length, data.remote, data.remoteOffset);
                case Hello hello ->
                    sends.send(
                            NOT_A_RECEIVE,
                            slots,
                            at,
                            slot.asSlice(0, IserHeader.BYTES)
                                    .copyFrom(hello.bytes)
                                    .byteSize());
                case Message(Transfer data, Pdu pdu, Runnable _) -> {
                    if (data != null) {
                        sends.write(NOT_A_RECEIVE, data.local, data.offset, data.length, data.remote, data.remoteOffset)
                                .unsignalled();
                    }
                    StagedSend send = sends.send(NOT_A_RECEIVE, slots, at, IserHeader.encode(pdu, slot));
                    if (pdu.bufferToInvalidate != null) {
                        send.invalidating(pdu.bufferToInvalidate);
                    }
                }
            }
            sendsPosted += work instanceof RdmaRead ? 0 : 1;
        }
        sends.flush();
    }

    @Override
    public void send(List<Pdu> pdus, Runnable whenSent) {
        for (Pdu pdu : pdus) {
            add(new Message(null, pdu, pdu.equals(pdus.getLast()) ? whenSent : () -> {}));
        }
    }

    /** Writes to the peer's memory, and sends a PDU behind that. */
    public void writeThenSend(Transfer data, Pdu pdu, Runnable whenSent) {
        add(new Message(data, pdu, whenSent));
    }

    /** Reads from the peer's memory. {@code whenDone} runs on the receiving thread, unless the transport fails first. */
    public void rdmaRead(Transfer data, Runnable whenDone) {
        add(new RdmaRead(data, whenDone));
    }

    private void add(WorkRequest work) {
        if (unsent.incrementAndGet() > MAX_UNSENT) {
            abort("the peer takes no replies");
        } else {
            unposted.add(work);
        }
    }

    @Override
    public void flush() {
        if (!Thread.currentThread().equals(owner)) {
            completions.wakeUp();
        }
    }

    @Override
    public void drain() throws IOException {
        while (unsent.get() > 0) {
            arrivals.clear();
            poll();
        }
    }

    @Override
    public void abort(String why) {
        if (failure == null) {
            failure = why;
            completions.wakeUp();
        }
    }

    @Override
    public void close() {
        abort("the connection is closed");
        if (unsent.get() > 0) {
            QueuePairs.abort(queuePair);
        }
        closer.close();
    }

    /** An RDMA Read or Write. */
    public record Transfer(Region local, long offset, int length, RemoteRegion remote, long remoteOffset) {}

    private record ReceivedMessage(int slot, int length) {}

    private sealed interface WorkRequest {}

    private record Message(@Nullable Transfer data, Pdu pdu, Runnable whenSent) implements WorkRequest {}

    private record RdmaRead(Transfer data, Runnable whenDone) implements WorkRequest {}

    private record Hello(MemorySegment bytes) implements WorkRequest {}
}
