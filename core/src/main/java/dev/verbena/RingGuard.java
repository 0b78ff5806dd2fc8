package dev.verbena;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.Finding;
import dev.verbena.guard.Owner;
import dev.verbena.guard.PostedRange;
import dev.verbena.guard.Site;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The guard's checks on one send or receive queue: who uses it, and whether posted memory is left alone. */
final class RingGuard {
    private static final long SLOW_TO_VERIFY = 1 << 20;

    private final RequestRing ring;
    private final Consumer<Finding> findings;
    private final @Nullable PostedRange[] ranges;

    private final @Nullable Owner owner;

    private @Nullable Thread stager;
    private long lastRead = -1;

    /** The last Read or atomic that has a fence behind it. Until it is done, later requests may send what it brings. */
    private long lastFencedRead = -1;

    RingGuard(RequestRing ring, Guard guard, @Nullable Owner owner) {
        this.ring = ring;
        this.owner = owner;
        this.ranges = new PostedRange[ring.depth() * ring.maxSegments()];
        // A queue that closes lets go of its memory, even of a request that is being looked at.
        this.findings = finding -> {
            if (!ring.isClosed()) {
                guard.findings.accept(finding);
            }
        };
    }

    void onStage() {
        if (owner != null) {
            owner.use();
            stager = Thread.currentThread();
        }
    }

    /** Notes what the requests from {@code first} up to {@code end} hold. They share one stack trace, which is the dear part. */
    void onPublish(long first, long end, long oldestOutstanding) {
        // To stage and flush on the wrong thread is one mistake.
        if (owner != null && !Thread.currentThread().equals(stager)) {
            owner.use();
        }
        Site site = null;
        for (long sequence = first; sequence < end; sequence++) {
            Request request = (Request) ring.at(sequence);
            lastFencedRead = request.fenced ? lastRead : lastFencedRead;
            lastRead = request.opcode.isReadOrAtomic() ? sequence : lastRead;
            boolean steady = !request.opcode.isReadOrAtomic() && lastFencedRead < oldestOutstanding;
            long watched = request.opcode.isReceive() ? PostedRange.WATCHED_OF_RECEIVE : PostedRange.WATCHED;
            for (int segment = 0; segment < request.segmentCount; segment++) {
                if (request.segment(segment).held instanceof Region region && region.history != null) {
                    site = site == null ? Site.here() : site;
                    region.history.onPosted(site);
                    synchronized (region.history) {
                        if (steady && !region.isRevoked()) {
                            long length = Math.min(request.length(segment), watched);
                            range(placeOf(request, segment))
                                    .watch(region.memory, request.offset(segment), length, region.history, site);
                        }
                    }
                }
            }
        }
    }

    /** Checks a request that still holds its regions. */
    void onRetire(Request request) {
        if (request.length > SLOW_TO_VERIFY) {
            Callbacks.ofThisThread().onGuardsTime(() -> verify(request));
        } else {
            verify(request);
        }
    }

    private void verify(Request request) {
        boolean receive = request.opcode.isReceive();
        // A receive that failed may hold any part of a message. One that a Write used up may be that Write's target.
        boolean known =
                !receive || (request.status == Status.SUCCESS && request.opcode != Opcode.RECEIVE_WRITE_WITH_IMMEDIATE);
        long filled = receive ? request.length : 0;
        for (int segment = 0; segment < request.segmentCount; segment++) {
            PostedRange range = ranges[placeOf(request, segment)];
            if (range != null
                    && known
                    && request.segment(segment).held instanceof Region region
                    && region.history != null) {
                // Region.revoke waits for this monitor, after which the memory may be gone.
                synchronized (region.history) {
                    if (!region.isRevoked()) {
                        range.verify(Math.max(0, filled), receive, findings);
                    }
                }
            }
            if (range != null) {
                range.forget();
            }
            filled -= request.length(segment);
        }
    }

    private int placeOf(Request request, int segment) {
        return request.slot() * ring.maxSegments() + segment;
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
