package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The shape of a queue pair. Immutable. Both queues are 64 deep with one segment, and 64 bytes may go inline. */
public final class QueuePairOptions {
    final QueuePairType type;
    final CompletionQueue sendCompletions;

    // Set only on a fresh copy, before it is returned.
    CompletionQueue receiveCompletions;
    int sendDepth = 64;
    int receiveDepth = 64;
    int sendSegments = 1;
    int receiveSegments = 1;
    int inlineSize = 64;
    boolean lengthErrors;
    Isolation isolation = Isolation.NEVER;

    @Nullable
    SharedReceiveQueue sharedReceives;

    @Nullable
    EventQueue events;

    private QueuePairOptions(QueuePairType type, CompletionQueue completions) {
        this.type = type;
        this.sendCompletions = requireNonNull(completions);
        this.receiveCompletions = completions;
    }

    /** Describes a {@link QueuePairType#RELIABLE} queue pair whose two queues report to {@code completions}. */
    public static QueuePairOptions reliable(CompletionQueue completions) {
        return new QueuePairOptions(QueuePairType.RELIABLE, completions);
    }

    /** Describes an {@link QueuePairType#UNRELIABLE} queue pair whose two queues report to {@code completions}. */
    public static QueuePairOptions unreliable(CompletionQueue completions) {
        return new QueuePairOptions(QueuePairType.UNRELIABLE, completions);
    }

    /** Describes a {@link QueuePairType#DATAGRAM} queue pair whose two queues report to {@code completions}. */
    public static QueuePairOptions datagram(CompletionQueue completions) {
        return new QueuePairOptions(QueuePairType.DATAGRAM, completions);
    }

    /** Sets how many requests may be outstanding on each queue. */
    public QueuePairOptions withDepths(int sends, int receives) {
        return with(copy -> {
            copy.sendDepth = Checks.atLeast("the send depth", sends, 1);
            copy.receiveDepth = Checks.atLeast("the receive depth", receives, 1);
        });
    }

    /** Sets the most scatter/gather segments in one request of each queue. */
    public QueuePairOptions withSegments(int sends, int receives) {
        return with(copy -> {
            copy.sendSegments = Checks.atLeast("the number of send segments", sends, 1);
            copy.receiveSegments = Checks.atLeast("the number of receive segments", receives, 1);
        });
    }

    /** Sets the most bytes in one inline request. */
    public QueuePairOptions withInlineSize(int bytes) {
        return with(copy -> copy.inlineSize = Checks.atLeast("the inline size", bytes, 0));
    }

    /** Reports receives to a completion queue of their own. */
    public QueuePairOptions withReceiveCompletions(CompletionQueue completions) {
        return with(copy -> copy.receiveCompletions = requireNonNull(completions));
    }

    /** Takes receives from a shared queue. The queue pair then has no receive queue of its own. */
    public QueuePairOptions withSharedReceives(SharedReceiveQueue queue) {
        return with(copy -> copy.sharedReceives = requireNonNull(queue));
    }

    /** Sends the queue pair's events here, and not to {@link Device#events}. */
    public QueuePairOptions withEvents(EventQueue queue) {
        return with(copy -> copy.events = requireNonNull(queue));
    }

    /** Sets when the queue pair gets a protection domain of its own, which {@link QueuePair#domain} then returns. By default it never does. */
    public QueuePairOptions withIsolation(Isolation when) {
        return with(copy -> copy.isolation = requireNonNull(when));
    }

    /**
     * Has a datagram that is too long for its receive complete that receive with {@link Status#LOCAL_LENGTH_ERROR}, where it would be dropped.
     * The queue pair goes on. Connected queue pairs ignore this. Needs {@link Feature#RESPONDER_CONTROLS}.
     */
    public QueuePairOptions withLengthErrors() {
        return with(copy -> copy.lengthErrors = true);
    }

    private QueuePairOptions with(Consumer<QueuePairOptions> change) {
        QueuePairOptions copy = new QueuePairOptions(type, sendCompletions);
        copy.receiveCompletions = receiveCompletions;
        copy.sendDepth = sendDepth;
        copy.receiveDepth = receiveDepth;
        copy.sendSegments = sendSegments;
        copy.receiveSegments = receiveSegments;
        copy.inlineSize = inlineSize;
        copy.lengthErrors = lengthErrors;
        copy.isolation = isolation;
        copy.sharedReceives = sharedReceives;
        copy.events = events;
        change.accept(copy);
        return copy;
    }

    void checkShape(Capabilities capabilities) {
        if (type == QueuePairType.DATAGRAM) {
            capabilities.require(Feature.DATAGRAMS);
        } else if (type == QueuePairType.UNRELIABLE) {
            capabilities.require(Feature.UNRELIABLE_CONNECTIONS);
        }
        if (lengthErrors) {
            capabilities.require(Feature.RESPONDER_CONTROLS);
        }
        capabilities.requireWithin(Limit.QUEUE_DEPTH, Math.max(sendDepth, receiveDepth), "use a shorter queue");
        capabilities.requireWithin(Limit.SEGMENTS, Math.max(sendSegments, receiveSegments), "use fewer segments");
        capabilities.requireWithin(Limit.INLINE_SIZE, inlineSize, "post larger data from a region");
    }

    void checkUses(ProtectionDomain domain) {
        Device device = domain.device;
        sendCompletions.requireOpenOn(device);
        receiveCompletions.requireOpenOn(device);
        Worker worker = sendCompletions.worker();
        if (!receiveCompletions.worker().equals(worker)) {
            throw new IllegalArgumentException("the completion queues are of " + worker + " and of "
                    + receiveCompletions.worker() + "; create both on one worker");
        }
        if (events != null) {
            events.requireOn(device);
        }
        if (sharedReceives != null) {
            sharedReceives.requireOpenOn(device);
            if (!sharedReceives.domain.equals(domain)) {
                throw new IllegalArgumentException(sharedReceives + " belongs to another protection domain");
            }
            if (sharedReceives.worker != null && !sharedReceives.worker.equals(worker)) {
                throw new IllegalArgumentException(sharedReceives + " serves " + sharedReceives.worker
                        + ", but the completion queues are of " + worker + "; create one for each worker");
            }
        }
    }

    long heapBytes(HeapShare heap) {
        return HeapShare.QUEUE_PAIR
                + heap.ofSends(sendDepth, sendSegments, inlineSize)
                + (sharedReceives == null ? heap.ofReceives(receiveDepth, receiveSegments) : 0);
    }
}
