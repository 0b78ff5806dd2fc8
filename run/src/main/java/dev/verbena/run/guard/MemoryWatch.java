package dev.verbena.run.guard;

import dev.verbena.Verbena;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.LongSupplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Follows the program's regions and posted requests, and reports memory that is changed, freed or deregistered while the device may use it. Thread-safe.
 *
 * <p>A source is the device's until its completion is polled. Many programs also take the peer's answer as proof that it has arrived, which is safe, so
 * the next message on the queue pair ends the watch too. The answer may also be a Write, which has no completion, so a change that follows one is let pass.
 */
public final class MemoryWatch {
    private static final int STALE_KEYS = 4096;

    /** Reading the device's counters costs too much for each post. */
    private static final long SAMPLE_NANOS = 10_000_000;

    /** UCX, libfabric and Open MPI keep regions for later, and watch for themselves whether the memory is unmapped. */
    private static final Pattern REGISTRATION_CACHES = Pattern.compile("/lib(ucs|fabric|open-pal)\\.so");

    private final Reporter reporter;
    private final LongSupplier peerWrites;
    private final Map<Object, Registered> regions = new HashMap<>();
    private final RangeIndex<Set<Registered>> regionsByRange = new RangeIndex<>();
    private final SequencedMap<Integer, CallSite> deregistered = new LinkedHashMap<>();
    private final Map<Long, Posted> requests = new HashMap<>();
    private final DeviceWrites deviceWrites = new DeviceWrites();
    private final byte[] scratch = new byte[16 << 10];
    private long clock;
    private long sampledPeerWrites;
    private long sampledAt = Verbena.nanoTime();

    /** {@code peerWrites} starts at 0, and grows whenever a peer changes this process's memory by a Write or an atomic. */
    public MemoryWatch(Reporter reporter, LongSupplier peerWrites) {
        this.reporter = reporter;
        this.peerWrites = peerWrites;
    }

    /** It replaces an earlier registration of the region. */
    public synchronized void onRegistered(Object region, Range range, boolean peersMayWrite) {
        Registered entry = new Registered(range, peersMayWrite);
        Registered old = regions.put(region, entry);
        if (old != null) {
            unindex(old);
            entry.users.addAll(old.users);
        }
        regionsByRange.getOrAdd(range, HashSet::new).add(entry);
    }

    private void unindex(Registered entry) {
        Set<Registered> alike = regionsByRange.getOrAdd(entry.range, HashSet::new);
        alike.remove(entry);
        if (alike.isEmpty()) {
            regionsByRange.remove(entry.range);
        }
    }

    /** Receives may stay posted if no message follows, so only their failure is reported. */
    public synchronized void onDeregistered(Object region, int key) {
        Registered entry = regions.remove(region);
        if (entry == null) {
            return;
        }
        unindex(entry);
        CallSite site = CallSite.current();
        if (site != null && deregistered.put(key, site) == null && deregistered.size() > STALE_KEYS) {
            deregistered.pollFirstEntry();
        }
        for (Posted request : entry.users) {
            if (request.use != Posted.Use.RECEIVE && request.isSignalled && request.holdsMemory()) {
                request.isReported = true;
                reporter.report(new Mistake(
                                Check.BUSY,
                                "a region is deregistered while " + request + " still uses it",
                                "poll the completion first, or move the queue pair to the error state")
                        .with("posted", request.site)
                        .here("deregistered"));
            }
            request.elements.forEach(element -> element.snapshot = null);
        }
    }

    public synchronized @Nullable CallSite whereDeregistered(int key) {
        return deregistered.get(key);
    }

    /** Returns the ID under which the device is to know the request. */
    public synchronized long onPosted(Posted request) {
        request.number = ++clock;
        requests.put(request.number, request);
        request.queue.outstanding.add(request);
        if (request.use == Posted.Use.SOURCE) {
            request.queue.unanswered.add(request);
            request.peerWritesBefore = recentPeerWrites();
        }
        for (Posted.Element element : request.elements) {
            Registered region = regions.get(element.region);
            if (region != null) {
                region.users.add(request);
            }
            if (request.use != Posted.Use.SOURCE) {
                deviceWrites.begin(element.range, clock);
            }
            if (request.use != Posted.Use.TARGET && region != null && !region.isFreed && reporter.isOn(Check.CHANGED)) {
                // Most receives are far longer than their message, which should not pay for that.
                long length = element.range.length();
                long watched = request.use == Posted.Use.RECEIVE ? Math.min(length, Snapshot.KEPT) : length;
                element.snapshot = new Snapshot(new Range(element.range.start(), watched), scratch);
            }
        }
        return request.number;
    }

    private long recentPeerWrites() {
        long now = Verbena.nanoTime();
        if (now - sampledAt > SAMPLE_NANOS) {
            sampledAt = now;
            sampledPeerWrites = peerWrites.getAsLong();
        }
        return sampledPeerWrites;
    }

    /** Takes back a request that the device has refused. */
    public synchronized void onWithdrawn(long number) {
        Posted request = requests.get(number);
        if (request != null) {
            request.queue.unanswered.removeLastOccurrence(request);
            forget(request);
        }
    }

    public synchronized void onBoundToFail(long number, Mistake mistake) {
        Posted request = requests.get(number);
        if (request != null) {
            request.isReported = true;
        }
        reporter.report(mistake);
    }

    /**
     * Returns the program's own ID of a request whose completion is being polled.
     *
     * @param filled how many bytes a message has put into a receive, or -1 if it is not known
     * @param sends the send queue of the completion's queue pair
     * @param failure what its status shows that the program has done wrong, if anything
     */
    public synchronized long onCompleted(long number, long filled, Posted.Queue sends, @Nullable Mistake failure) {
        Posted request = requests.get(number);
        if (request == null) {
            return 0;
        }
        if (failure != null && !request.isReported) {
            reporter.report(failure.with("posted", request.site));
        }
        if (request.use == Posted.Use.RECEIVE) {
            if (filled >= 0) {
                verify(request, filled);
            }
            endSources(sends, Long.MAX_VALUE);
            forget(request);
        } else {
            endSources(sends, number);
            while (!sends.outstanding.isEmpty() && sends.outstanding.getFirst().number <= number) {
                forget(sends.outstanding.getFirst());
            }
        }
        return request.wrId;
    }

    private void endSources(Posted.Queue sends, long last) {
        while (!sends.unanswered.isEmpty() && sends.unanswered.getFirst().number <= last) {
            Posted source = sends.unanswered.removeFirst();
            verify(source, 0);
            source.isOver = true;
        }
    }

    private void verify(Posted request, long filled) {
        boolean isReceive = request.use == Posted.Use.RECEIVE;
        for (Posted.Element element : request.elements) {
            Snapshot snapshot = element.snapshot;
            element.snapshot = null;
            String change = snapshot == null || !request.holdsMemory()
                    ? null
                    : snapshot.changeFrom(Math.max(0, filled), scratch);
            if (change != null && !mayBeOfDevice(request, element) && !mayBeAnswered(request)) {
                reporter.report(new Mistake(
                                Check.CHANGED,
                                "the buffer of " + request + " (" + element.range
                                        + ") was changed while it was posted, " + change,
                                isReceive
                                        ? "leave the buffer of a receive alone until its completion is polled"
                                        : "leave a posted buffer alone until its completion is polled, or post it with IBV_SEND_INLINE")
                        .with("posted", request.site));
            }
            filled -= element.range.length();
        }
    }

    private boolean mayBeOfDevice(Posted request, Posted.Element element) {
        return deviceWrites.mayHaveChanged(element.range, request.number, request.use == Posted.Use.RECEIVE ? 1 : 0)
                || (regionsByRange
                                .overlapping(element.range)
                                .flatMap(Set::stream)
                                .anyMatch(region -> region.peersMayWrite)
                        && peerWrites.getAsLong() > 0);
    }

    private boolean mayBeAnswered(Posted request) {
        return request.use == Posted.Use.SOURCE && peerWrites.getAsLong() > request.peerWritesBefore;
    }

    private void forget(Posted request) {
        requests.remove(request.number);
        request.queue.outstanding.remove(request);
        for (Posted.Element element : request.elements) {
            Registered region = regions.get(element.region);
            if (region != null) {
                region.users.remove(request);
            }
            if (request.use != Posted.Use.SOURCE) {
                deviceWrites.end(element.range, ++clock);
            }
        }
    }

    /** The queue is destroyed or reset. */
    public synchronized void onEmptied(Posted.Queue queue) {
        queue.unanswered.clear();
        List.copyOf(queue.outstanding).forEach(this::forget);
    }

    public synchronized void onFull(Posted.Queue queue, String name, int depth) {
        Mistake mistake =
                !queue.outstanding.isEmpty() && queue.outstanding.stream().noneMatch(each -> each.isSignalled)
                        ? new Mistake(
                                Check.QUEUE,
                                name + " is full for good, since none of its " + depth + " requests is signalled",
                                "set IBV_SEND_SIGNALED on at least one in " + depth
                                        + ", and poll it; that frees the places of those before it")
                        : new Mistake(
                                Check.QUEUE,
                                name + " overflows: it takes " + depth
                                        + " requests, and a place is free only once its completion is polled",
                                "count what is outstanding and poll before posting more, or make the queue deeper");
        reporter.report(mistake.here("posted"));
    }

    /**
     * The program gives memory back. A region that was rounded to pages covers its neighbours on the heap, so a block of that counts only if it holds a
     * whole region.
     */
    public synchronized void onFreed(Range freed, boolean isUnmapped) {
        String role = isUnmapped ? "unmapped" : "freed";
        for (Registered region :
                regionsByRange.overlapping(freed).flatMap(Set::stream).toList()) {
            boolean isPosted = false;
            for (Posted request : region.users) {
                for (Posted.Element element : request.elements) {
                    if (element.range.overlaps(freed)) {
                        element.snapshot = null;
                        isPosted |= reportIfPosted(request, element, role);
                    }
                }
            }
            if (!region.isFreed && (isUnmapped || freed.contains(region.range))) {
                region.isFreed = true;
                if (!isPosted && (region.site == null || !Symbolizer.passesThrough(region.site, REGISTRATION_CACHES))) {
                    reporter.report(new Mistake(
                                    Check.REGISTERED,
                                    "memory is " + role + " while it is registered, as a region of " + region.range,
                                    "call ibv_dereg_mr first; until then the device and its peers can still reach the memory")
                            .with("registered", region.site)
                            .here(role));
                }
            }
        }
    }

    private boolean reportIfPosted(Posted request, Posted.Element element, String role) {
        if (!request.holdsMemory()) {
            return false;
        }
        request.isReported = true;
        reporter.report(new Mistake(
                        Check.FREED,
                        "the buffer of " + request + " (" + element.range + ") is " + role + " while it is posted",
                        "poll the completion or destroy the queue pair first, and then deregister the region")
                .with("posted", request.site)
                .here(role));
        return true;
    }

    private static final class Registered {
        final Range range;
        final boolean peersMayWrite;
        final @Nullable CallSite site = CallSite.current();
        final Set<Posted> users = new LinkedHashSet<>(0);
        boolean isFreed;

        Registered(Range range, boolean peersMayWrite) {
            this.range = range;
            this.peersMayWrite = peersMayWrite;
        }
    }
}
