package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.Connection;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** The sending half of a {@link Connection}: cuts messages into fragments, and spends and returns credits. Guarded by the {@link CompletionMonitor}. */
public final class MessageSender {
    /** More than the peer can have unprocessed, since a completion here may lag behind. */
    static final int MAX_CREDIT_FRAGMENTS = 2 * FragmentHeader.SPARE_RECEIVES;

    private static final int BUFFER_BYTES = 16 * 1024;

    private final Endpoint endpoint;
    private final Endpoint.Slots ownSlots;
    private final SendQueue sends;
    private final boolean raw;
    private final int returnCreditsAt;
    private final MemorySegment controlFragment = MemorySegment.ofArray(new byte[FragmentHeader.BYTES]);
    private final BooleanSupplier mayStart;
    private final BooleanSupplier mayContinue;

    /** {@link #ownSlots}, or a buffer of the pool from the start of a long message until no fragment is in flight. */
    private Endpoint.Slots slots;

    private boolean hasUsedPool;
    private boolean poolFailed;
    private int fragmentSize;
    private int peerReceives;
    private int credits;

    private int creditFragmentsInFlight;
    private int nextSlot;
    private boolean inMessage;
    private boolean hasStaged;
    private boolean isShutDown;
    private boolean closePosted;
    boolean closeInFlight;

    /** The receives that held data and are posted again, of which the peer has not been told. */
    int creditsOwed;

    // These count the fragments of messages.
    long fragmentsSent;
    private long fragmentsCompleted;
    private long fragmentsLeft;
    private long fragmentsArrived;

    /** The last send gave up in mid-message. The next has the peer drop that message, and until then there is no orderly end. */
    private boolean truncated;

    MessageSender(Endpoint endpoint, Endpoint.Slots slots, ConnectionSettings settings) {
        this.endpoint = endpoint;
        this.ownSlots = slots;
        this.slots = slots;
        sends = endpoint.queuePair.sendQueue();
        raw = settings.raw;
        fragmentSize = settings.receiveSize;
        returnCreditsAt = Math.ceilDiv(settings.receives, 2);
        mayContinue = () -> isShutDown || endpoint.hasEnded() || hasRoom();
        mayStart = () -> isShutDown || endpoint.hasEnded() || (!inMessage && hasRoom());
    }

    static int slotsFor(int size) {
        return Math.clamp(BUFFER_BYTES / size, 2, 16);
    }

    void onPrivateData(ConnectionPrivateData greeting) {
        peerReceives = greeting.receives();
        credits = greeting.receives();
        fragmentSize = Math.min(fragmentSize, greeting.receiveSize());
    }

    public void send(MemorySegment source, long offset, long length, Duration limit) throws RdmaException {
        long deadlineNanos = endpoint.device.deadlineAfter(limit);
        long longest = raw ? fragmentSize : Integer.MAX_VALUE;
        if (length > longest) {
            throw new LimitExceededException(
                    Limit.MESSAGE_SIZE,
                    length,
                    longest,
                    "the connection",
                    raw ? "raise the size in ConnectionOptions.withReceives" : "move it by RDMA Read or Write");
        }
        awaitRoom(mayStart, deadlineNanos);
        if (length > (long) slots.count() * fragmentSize) {
            borrowBuffer();
        }
        long sent = stageFragment(FragmentHeader.FIRST, source, offset, length);
        inMessage = true;
        try {
            while (sent < length) {
                if (!hasRoom()) {
                    sends.flush();
                    hasStaged = false;
                    awaitRoom(mayContinue, deadlineNanos);
                }
                sent += stageFragment(FragmentHeader.FURTHER, source, offset + sent, length - sent);
            }
            sends.flush();
        } finally {
            inMessage = false;
            truncated = sent < length;
            if (truncated && !endpoint.hasEnded()) {
                onTruncated();
            }
        }
    }

    /** A wait has posted all that was staged. A source that failed to be read may have left fragments, of which none is signalled. */
    private void onTruncated() {
        if (hasStaged) {
            endpoint.abort(
                    new Failure(Reason.CLOSED, "a message could not be read to its end, which ended the connection"));
        } else if (fragmentsCompleted == fragmentsSent) {
            returnBuffer();
        }
    }

    private void borrowBuffer() {
        int count = (int) Math.min(SendBufferPool.FRAGMENTS, SendBufferPool.BYTES / slots.size());
        if (Math.min(count, peerReceives) <= slots.count() || poolFailed) {
            return;
        }
        try {
            Region buffer = endpoint.connections.sendBuffers.take(endpoint.queuePair.domain());
            if (buffer != null) {
                hasUsedPool = true;
                slots = new Endpoint.Slots(buffer, 0, slots.size(), count, slots.header());
                nextSlot = 0;
            }
        } catch (RdmaException noMemory) {
            // Its own buffers carry any message, and asking again for each would be slower.
            poolFailed = true;
        }
    }

    private void returnBuffer() {
        if (slots.count() != ownSlots.count()) {
            endpoint.connections.sendBuffers.giveBack(slots.region());
            slots = ownSlots;
        }
        // Short messages then keep to one buffer, which stays in the CPU's cache.
        nextSlot = 0;
    }

    /** The queue pair is closed. */
    void close() {
        returnBuffer();
        if (hasUsedPool) {
            hasUsedPool = false;
            endpoint.closeAll(endpoint.connections.sendBuffers.evict(endpoint.queuePair.domain()));
        }
    }

    private void awaitRoom(BooleanSupplier room, long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(room, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "the peer did not take the earlier messages in time");
        }
        endpoint.requireAlive();
        if (isShutDown) {
            throw new RdmaException(Endpoint.CLOSED);
        }
    }

    private boolean hasRoom() {
        return (raw || credits > 0)
                && fragmentsSent - fragmentsCompleted
                        < Math.min(slots.count(), ownSlots.count() + endpoint.transfers.requestsFree());
    }

    /** Returns how many places of the send queue the fragments in flight have taken from the {@link Transfers}. */
    int requestsBorrowed() {
        return (int) Math.max(0, fragmentsSent - fragmentsCompleted - ownSlots.count());
    }

    private long stageFragment(int kind, MemorySegment source, long offset, long remaining) {
        long length = Math.min(remaining, fragmentSize);
        long at = slots.offset(nextSlot);
        MemorySegment buffer = slots.region().segment();
        MemorySegment.copy(source, offset, buffer, at + slots.header(), length);
        if (!raw) {
            boolean isFirst = kind == FragmentHeader.FIRST;
            long header = FragmentHeader.header(kind, creditsOwed, isFirst ? remaining : 0);
            buffer.set(FragmentHeader.WORD, at, isFirst && truncated ? header | FragmentHeader.DROPS_PREVIOUS : header);
            creditsOwed = 0;
            credits--;
        }
        StagedSend staged =
                sends.send(Endpoint.FIRST_FRAGMENT - fragmentsSent, slots.region(), at, slots.header() + length);
        if (isOutOfCredits()) {
            // Wakes the peer's BacklogFiller.
            staged.solicited();
        }
        hasStaged = true;
        fragmentsSent++;
        nextSlot = (nextSlot + 1) % slots.count();
        // The last fragment of a batch reports for all. One in the middle of the slots does too, so that half can be
        // filled while half is in flight.
        if (length < remaining && hasRoom() && nextSlot != slots.count() / 2) {
            staged.unsignalled();
        }
        return length;
    }

    /** Takes credits back from the peer. Returns false if it returned more than it had. */
    boolean onCredits(int returned) {
        credits += returned;
        if (credits > peerReceives) {
            return false;
        }
        onArrived(fragmentsSent - (peerReceives - credits));
        return true;
    }

    boolean isOutOfCredits() {
        return !raw && credits == 0;
    }

    void returnCreditsIfDue() {
        if (creditsOwed >= returnCreditsAt
                && creditFragmentsInFlight < MAX_CREDIT_FRAGMENTS
                && !closePosted
                && !endpoint.hasEnded()) {
            sendControl(Endpoint.CREDITS, FragmentHeader.CREDITS_ONLY, creditsOwed);
            creditsOwed = 0;
            creditFragmentsInFlight++;
        }
    }

    private void sendControl(long id, int kind, int returned) {
        controlFragment.set(FragmentHeader.WORD, 0, FragmentHeader.header(kind, returned, 0));
        sends.sendInline(id, controlFragment, 0, FragmentHeader.BYTES);
        sends.flush();
    }

    /** Fails every send from now on, those that wait included. */
    void shutDown() {
        isShutDown = true;
    }

    /** Posts the close fragment unless a message is incomplete, and returns whether it did. */
    boolean postClose() {
        if (inMessage || truncated) {
            return false;
        }
        sendControl(Endpoint.CLOSE, FragmentHeader.CLOSE, creditsOwed + endpoint.receiver.filled);
        closePosted = true;
        closeInFlight = true;
        return true;
    }

    void onCompletion(long id, Status status) {
        if (id <= Endpoint.FIRST_FRAGMENT) {
            fragmentsCompleted = Endpoint.FIRST_FRAGMENT - id + 1;
            fragmentsLeft = status == Status.SUCCESS ? fragmentsCompleted : fragmentsLeft;
            if (endpoint.acknowledgesCompletions) {
                onArrived(fragmentsLeft);
            }
            if (fragmentsCompleted == fragmentsSent && !inMessage) {
                returnBuffer();
            }
        } else if (id == Endpoint.CLOSE) {
            closeInFlight = false;
        } else {
            creditFragmentsInFlight--;
        }
    }

    /** Notes that the first so many fragments are in the peer's buffers, or have been taken from there. */
    void onArrived(long fragments) {
        fragmentsArrived = Math.max(fragmentsArrived, fragments);
    }

    boolean haveArrived(long fragments) {
        return fragmentsArrived >= fragments;
    }

    boolean haveLeft(long fragments) {
        return fragmentsLeft >= fragments;
    }
}
