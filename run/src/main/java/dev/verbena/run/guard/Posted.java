package dev.verbena.run.guard;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A request, from its post until its completion is polled. The {@link MemoryWatch} guards it. */
public final class Posted {
    public final long wrId;

    final Queue queue;
    final Use use;
    final boolean isSignalled;
    final @Nullable CallSite site = CallSite.current();
    final List<Element> elements = new ArrayList<>(1);

    /** When it was posted, on the watch's clock. The device knows it by this in place of {@link #wrId}. */
    long number;

    /** What peers had written to the process, shortly before it was posted. */
    long peerWritesBefore;

    /** Whether its buffers are known to be the program's again, although it has not been polled. */
    boolean isOver;

    /** Whether a mistake of its has been reported, which its status then repeats. */
    boolean isReported;

    public Posted(Queue queue, long wrId, Use use, boolean isSignalled) {
        this.queue = queue;
        this.wrId = wrId;
        this.use = use;
        this.isSignalled = isSignalled;
    }

    /** {@code region} is what the watch was given at the registration. */
    public void add(Object region, Range range) {
        elements.add(new Element(region, range));
    }

    boolean holdsMemory() {
        return !isOver && queue.isLive.getAsBoolean();
    }

    @Override
    public String toString() {
        return (use == Use.RECEIVE ? "the receive" : "the request") + " with wr_id " + Long.toUnsignedString(wrId);
    }

    /** What the device does with a request's buffers. */
    public enum Use {
        SOURCE,
        /** Of a Read or an atomic. */
        TARGET,
        RECEIVE
    }

    static final class Element {
        final Object region;
        final Range range;

        @Nullable
        Snapshot snapshot;

        Element(Object region, Range range) {
            this.region = region;
            this.range = range;
        }
    }

    /** A send queue or a receive queue. */
    public static final class Queue {
        final LinkedHashSet<Posted> outstanding = new LinkedHashSet<>();

        /** The sources that no message of the peer's has followed yet. */
        final ArrayDeque<Posted> unanswered = new ArrayDeque<>();

        private final BooleanSupplier isLive;

        /** A queue that is not live, as in the error state, touches no memory. */
        public Queue(BooleanSupplier isLive) {
            this.isLive = isLive;
        }
    }
}
