package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.GuardReport;
import dev.verbena.HeapReservation;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Resource;
import dev.verbena.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The verbs objects under one {@link Connection}, and how it ended. Guarded by its {@link #monitor}. */
public final class Endpoint implements CompletionMonitor.Owner {
    // The ids of send queue requests. A receive's id is its slot.
    static final long CREDITS = -1;
    static final long TRANSFER = -2;
    static final long UNREPORTED = -3;
    static final long CLOSE = -4;
    static final long PROBE = -5;

    /** The id of the first fragment of a message that is sent. Those of the later ones count down from it. */
    static final long FIRST_FRAGMENT = -6;

    static final Failure CLOSED = new Failure(Reason.CLOSED, "the connection is closed");

    /** How long the peer of a connection that is cut off may take nothing of the messages that have left. */
    private static final Duration CUT_OFF_LINGER = Duration.ofSeconds(2);

    /** The close fragment and a probe. */
    private static final int OTHER_REQUESTS = 2;

    /** Beyond its queues: its own state, a socket, and the stack of the virtual thread that waits on it. */
    private static final int HEAP_BYTES = 9 * 1024 + 512;

    /** The program never sees an endpoint's objects, so it can make no mistake with them. */
    static final Set<GuardReport.Check> ALL_CHECKS = Set.of(GuardReport.Check.values());

    public final ConnectionSettings settings;
    public final QueuePair queuePair;
    public final MessageSender sender;
    public final MessageReceiver receiver;
    public final Transfers transfers;

    final OpenConnections connections;
    final Device device;
    final CompletionMonitor monitor;
    final ReadFence readFence;
    final boolean acknowledgesCompletions;

    /** Null if the device has keep-alives of its own. */
    final @Nullable KeepAlive keepAlive;

    private final HeapReservation heap;
    private final CompletionQueue completions;
    private final Region buffers;
    private final BacklogFiller backlogFiller;
    private final boolean raw;
    private @Nullable Failure abortedBy;

    /** Builds it all and posts the receives. */
    private Endpoint(
            OpenConnections connections,
            ConnectionSettings settings,
            EventQueue events,
            HeapReservation heap,
            List<Resource> built)
            throws RdmaException {
        this.connections = connections;
        this.device = connections.device;
        this.settings = settings;
        this.heap = heap;
        raw = settings.raw;
        acknowledgesCompletions = device.capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS);
        int header = settings.raw ? 0 : FragmentHeader.BYTES;
        long slotSize = Math.ceilDiv(header + settings.receiveSize, Long.BYTES) * (long) Long.BYTES;
        int receiveSlots = settings.receives + (settings.raw ? 0 : FragmentHeader.SPARE_RECEIVES);
        int sendSlots = MessageSender.slotsFor(settings.receiveSize);
        int sendDepth = sendSlots + MessageSender.MAX_CREDIT_FRAGMENTS + Transfers.MAX_REQUESTS + OTHER_REQUESTS;
        long sendsAt = Transfers.RESULT_BYTES;
        long receivesAt = sendsAt + sendSlots * slotSize;

        ProtectionDomain domain = settings.domainOn(device);
        completions = device.nextWorker().createCompletionQueue(sendDepth + receiveSlots);
        built.add(completions);
        queuePair = domain.createQueuePair(QueuePairOptions.reliable(completions)
                .withDepths(sendDepth, receiveSlots)
                .withInlineSize(FragmentHeader.BYTES)
                .withIsolation(settings.isolation())
                .withEvents(events));
        built.add(queuePair);
        buffers = queuePair.domain().allocate(receivesAt + receiveSlots * slotSize);
        built.addFirst(buffers);
        monitor = new CompletionMonitor(completions, this);
        sender = new MessageSender(this, new Slots(buffers, sendsAt, slotSize, sendSlots, header), settings);
        receiver = new MessageReceiver(this, new Slots(buffers, receivesAt, slotSize, receiveSlots, header), settings);
        transfers = new Transfers(this, buffers);
        readFence = new ReadFence(this, buffers);
        backlogFiller = new BacklogFiller(this);
        keepAlive = device.capabilities().supports(Feature.KEEP_ALIVE) ? null : new KeepAlive(this, raw);
        if (!settings.raw && ReadFence.isNeededOn(device)) {
            readFence.offer();
        }
        receiver.postAll();
    }

    static Endpoint open(OpenConnections connections, ConnectionSettings settings, EventQueue events)
            throws RdmaException {
        HeapReservation heap = connections.device.reserveHeap(HEAP_BYTES);
        List<Resource> built = new ArrayList<>();
        return connections.device.guard().exempt(ALL_CHECKS, () -> {
            try {
                return new Endpoint(connections, settings, events, heap, built);
            } catch (RdmaException | RuntimeException e) {
                built.reversed().forEach(Resource::close);
                heap.close();
                throw e;
            }
        });
    }

    ConnectParameters wireParameters() {
        return settings.wireParameters(readFence.offered);
    }

    boolean hasPassed(long deadlineNanos) {
        return device.nanoTime() - deadlineNanos >= 0;
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (keepAlive != null) {
            keepAlive.onCompletion(id);
        }
        if (id >= 0) {
            receiver.onReceive((int) id, status, length);
        } else if (id == TRANSFER) {
            transfers.onCompletion(opcode, status);
        } else if (id != UNREPORTED && id != PROBE) {
            sender.onCompletion(id, status);
        }
    }

    @Override
    public long beforeWait(long deadlineNanos) {
        // Two ends that each wait for the other's credits would wait for ever.
        if (sender.isOutOfCredits()) {
            receiver.fillBacklog();
        }
        long probeAt = keepAlive == null ? deadlineNanos : keepAlive.poll();
        return probeAt - deadlineNanos < 0 ? probeAt : deadlineNanos;
    }

    @Override
    public void beforeExit() {
        sender.returnCreditsIfDue();
        if (receiver.shouldFillBacklog()) {
            backlogFiller.schedule();
        }
    }

    @Override
    public boolean wantsSolicited() {
        return !raw && !hasEnded();
    }

    @Override
    public void onUnattended() {
        if (wantsSolicited()) {
            backlogFiller.schedule();
        }
    }

    /** Any thread may ask. */
    public boolean hasEnded() {
        return queuePair.state() == QueuePairState.ERROR || receiver.peerClosed;
    }

    /** Returns whether it has ended in a way that leaves open what became of the last messages. */
    boolean hasFailed() {
        return hasEnded() && (!raw || failure().reason() != Reason.DISCONNECTED);
    }

    /** Returns whether no more completions will come. */
    boolean isAborted() {
        return queuePair.isClosed();
    }

    Failure failure() {
        if (abortedBy != null) {
            return abortedBy;
        }
        if (receiver.peerClosed) {
            return new Failure(Reason.DISCONNECTED, "the peer closed the connection");
        }
        Failure reported = queuePair.failure().orElseGet(() -> new Failure(Reason.CLOSED, "the device was closed"));
        return reported.reason() == Reason.DISCONNECTED && !raw
                ? new Failure(
                        Reason.CONNECTION_LOST,
                        "the peer left without closing: it aborted the connection, stopped serving, or its process has ended")
                : reported;
    }

    /** Not for use inside a completion. */
    RdmaException error() {
        // The close fragment may be waiting behind the end of the queue pair.
        monitor.drain();
        return new RdmaException(failure());
    }

    void requireAlive() throws RdmaException {
        if (hasEnded()) {
            throw error();
        }
    }

    void requireNotAborted() throws RdmaException {
        if (isAborted()) {
            throw error();
        }
    }

    /** Ends the connection as a failure. Afterwards the device touches none of its memory. */
    void abort(Failure cause) {
        if (!isAborted()) {
            abortedBy = hasEnded() ? failure() : cause;
            queuePair.abort();
            closeAll(queuePair);
            transfers.closeLeases();
        }
    }

    /** Ends the connection as a failure, but lets the messages that have left reach the peer if it can tell the difference. */
    void cutOff(Failure cause) {
        if (raw) {
            abort(cause);
        } else if (!isAborted()) {
            Failure first = hasEnded() ? failure() : cause;
            disconnect(CUT_OFF_LINGER, _ -> {});
            abortedBy = first;
            closeAll(queuePair);
            transfers.closeLeases();
        }
    }

    /** See {@link QueuePair#disconnect(Duration, Consumer)}. */
    void disconnect(Duration stallLimit, Consumer<Boolean> onDelivery) {
        abortedBy = CLOSED;
        queuePair.disconnect(stallLimit, onDelivery);
    }

    /** Disconnects if the connection is still up, and frees everything. */
    void close() {
        abortedBy = CLOSED;
        receiver.backlog.clear();
        backlogFiller.cancel();
        closeAll(queuePair);
        transfers.closeLeases();
        receiver.dropPartial();
        closeAll(completions, buffers);
        sender.close();
        readFence.close();
        heap.close();
    }

    /** Closes without a report from the guard, which has seen the program's own call if that was a mistake. */
    void closeAll(Resource... resources) {
        device.guard().exempt(ALL_CHECKS, () -> {
            Arrays.stream(resources).forEach(Resource::close);
            return true;
        });
    }

    /**
     * Equal buffers, side by side in a region.
     *
     * @param header the bytes of each that come before the payload
     */
    record Slots(Region region, long start, long size, int count, int header) {
        long offset(int slot) {
            return start + slot * size;
        }
    }
}
