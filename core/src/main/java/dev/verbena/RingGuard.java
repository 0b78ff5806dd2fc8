package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.guard.Finding;
import dev.verbena.guard.History;
import dev.verbena.guard.Owner;
import dev.verbena.guard.PostedRange;
import dev.verbena.guard.Site;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The guard's checks on one send or receive queue: who uses it, and whether posted memory is left alone. */
final class RingGuard {
    final Owner owner;

    private final Consumer<Finding> findings;
    private final @Nullable PostedRange[] ranges;

    /** Requests behind a fence may send what an earlier Read has yet to bring. */
    private long lastFence = -1;

    RingGuard(Owner owner, Consumer<Finding> findings, int places) {
        this.owner = owner;
        this.findings = findings;
        this.ranges = new PostedRange[places];
    }

    /** Notes what the requests from {@code first} up to {@code end} hold. They share one stack trace, which is the dear part. */
    void onPublish(RequestRing ring, long first, long end, long oldestOutstanding) {
        Site site = Site.here();
        for (long sequence = first; sequence < end; sequence++) {
            Request request = (Request) ring.at(sequence);
            lastFence = request.fenced ? sequence : lastFence;
            boolean receive = request.opcode.isReceive();
            boolean steady = receive || (!request.opcode.isReadOrAtomic() && lastFence < oldestOutstanding);
            for (int segment = 0; !request.inline && segment < request.segmentCount; segment++) {
                Region region = ring.region(request.base + segment);
                History history = requireNonNull(region.history);
                history.onPosted(site);
                if (steady && region.segment().scope().isAlive()) {
                    long length =
                            receive ? Math.min(request.length(segment), PostedRange.KEPT) : request.length(segment);
                    range(request.base + segment)
                            .watch(region.segment(), request.offset(segment), length, history, site);
                }
            }
        }
    }

    /** Checks a request that still holds its regions. */
    void onRetire(Request request) {
        boolean receive = request.opcode.isReceive();
        // A receive that failed may hold any part of a message.
        boolean known = !receive || request.status == Status.SUCCESS;
        long filled = receive && request.opcode != Opcode.RECEIVE_WRITE_WITH_IMMEDIATE ? request.length : 0;
        for (int segment = 0; segment < request.segmentCount; segment++) {
            PostedRange range = ranges[request.base + segment];
            if (range != null && known) {
                range.verify(Math.max(0, filled), findings);
            } else if (range != null) {
                range.forget();
            }
            filled -= request.length(segment);
        }
    }

    private PostedRange range(int at) {
        PostedRange range = ranges[at];
        if (range == null) {
            range = new PostedRange();
            ranges[at] = range;
        }
        return range;
    }
}
