package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.Finding;
import dev.verbena.guard.GuardedHeap;
import dev.verbena.guard.Owner;
import dev.verbena.guard.PolledQueue;
import dev.verbena.guard.Site;
import dev.verbena.guard.StallWatch;
import dev.verbena.internal.Log;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Watches how a device is used, over any provider, and explains the mistakes that would crash a kernel stack. It only
 * reports: the program goes on. Thread-safe.
 *
 * <p>{@link DeviceOptions#withGuard} or the system property {@code verbena.guard=true} turns it on. While it is off,
 * it still reports blocking calls made in callbacks, since that check costs next to nothing.
 */
public final class Guard {
    private static final int TICKS_BETWEEN_MEMORY_CHECKS = 100;
    private static final ScopedValue<Predicate<GuardReport.Check>> EXEMPT = ScopedValue.newInstance();

    final Reports findings;

    // Null while the guard is off.
    private final @Nullable GuardedHeap heap;
    private final @Nullable StallWatch stalls;

    private final CountDownLatch stopped = new CountDownLatch(1);
    private @Nullable Thread watcher;

    Guard(@Nullable GuardOptions options) {
        findings = new Reports(options == null ? _ -> {} : options.listener);
        heap = options == null ? null : new GuardedHeap(findings);
        stalls = options == null ? null : new StallWatch(options.stallThreshold, findings);
    }

    public boolean isOn() {
        return heap != null;
    }

    /** Returns what has been found so far, oldest first, with repeats folded. It stays readable after the device closes. */
    public List<GuardReport> reports() {
        return findings.all();
    }

    /** Looks for damaged memory now. The guard also does so once a second, and when a region or the device closes. */
    public void checkMemory() {
        if (heap != null) {
            heap.check();
        }
    }

    void start(String device) {
        if (stalls != null) {
            StallWatch watch = stalls;
            watcher =
                    Thread.ofPlatform().daemon().name("verbena-guard-" + device).start(() -> watch(watch));
        }
    }

    private void watch(StallWatch watch) {
        try {
            for (long tick = 1; !stopped.await(StallWatch.TICK.toNanos(), TimeUnit.NANOSECONDS); tick++) {
                Reports.attempt(watch::tick);
                if (tick % TICKS_BETWEEN_MEMORY_CHECKS == 0) {
                    Reports.attempt(this::checkMemory);
                }
            }
        } catch (InterruptedException e) {
            Log.warn("the guard's thread was interrupted, and no longer looks for stalls", e);
        }
    }

    void stop() {
        stopped.countDown();
        if (heap != null) {
            heap.close();
        }
        try {
            if (watcher != null && !watcher.equals(Thread.currentThread())) {
                watcher.join(Duration.ofSeconds(1));
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /**
     * Runs a library's action without some checks. They are skipped for the calls that it makes on this thread and, for good, for the objects
     * that it creates. Use it for objects that the library closes itself, uses under a lock, or polls only on demand.
     */
    public <T extends @Nullable Object, X extends Throwable> T exempt(
            Set<GuardReport.Check> checks, ScopedValue.CallableOp<T, X> action) throws X {
        // One library may call another.
        Predicate<GuardReport.Check> outer = EXEMPT.orElse(_ -> false);
        return ScopedValue.where(EXEMPT, outer.or(checks::contains)).call(action);
    }

    /**
     * Has a resource stand for a library's object: if it leaks, the report has this name, and blames the program's current line. With null it
     * is no leak.
     */
    public void setLeakName(Resource resource, @Nullable String name) {
        if (isOn()) {
            resource.leakName = name;
            resource.createdAt = name == null ? null : Site.here();
        }
    }

    private static boolean isExempt(GuardReport.Check check) {
        return EXEMPT.isBound() && EXEMPT.get().test(check);
    }

    /** Returns whether an object that is being created gets a check. */
    private boolean applies(GuardReport.Check check) {
        return isOn() && !isExempt(check);
    }

    /** Returns null unless a region that is being created is to be watched. */
    @Nullable
    GuardedHeap heapIfOn() {
        return applies(GuardReport.Check.MEMORY) ? heap : null;
    }

    @Nullable
    Site siteIfOn() {
        return applies(GuardReport.Check.LEAK) ? Site.here() : null;
    }

    @Nullable
    Owner newOwner(Supplier<String> name) {
        return applies(GuardReport.Check.OWNERSHIP) ? new Owner(name, findings) : null;
    }

    @Nullable
    PolledQueue watchPolling(Object queue, BooleanSupplier hasWork) {
        if (stalls == null || isExempt(GuardReport.Check.STALL)) {
            return null;
        }
        PolledQueue polled = new PolledQueue(queue, hasWork);
        stalls.add(polled);
        return polled;
    }

    void unwatch(@Nullable PolledQueue polled) {
        if (stalls != null && polled != null) {
            stalls.remove(polled);
        }
    }

    /** Runs a task or a hook of the program's as a callback. What it throws is logged, since the thread has others to serve. */
    static void callBack(String name, @Nullable PolledQueue watched, Runnable action) {
        if (watched != null) {
            watched.onPoll();
        }
        Callbacks callbacks = Callbacks.ofThisThread();
        callbacks.enter(name);
        try {
            action.run();
        } catch (RuntimeException | Error e) {
            Log.warn(name + " failed on " + Thread.currentThread(), e);
        } finally {
            callbacks.exit();
        }
    }

    /**
     * Notes a call that can block, and reports it if this thread is inside a callback. A library calls this first in its own blocking calls.
     *
     * @param call what blocks, such as "connect()"
     * @param instead the remedy for the report
     */
    public void checkMayBlock(String call, String instead) {
        Object source = Callbacks.callingThisThread();
        if (source != null && !isExempt(GuardReport.Check.BLOCKING)) {
            findings.accept(new Finding(
                    GuardReport.Check.BLOCKING,
                    "call",
                    call + " can block, and was called inside " + Callbacks.describe(source),
                    List.of(Map.entry("called", Site.here())),
                    instead));
        }
    }

    void closing(Object what) {
        if (Callbacks.callingThisThread() != null) {
            checkMayBlock("close() of " + what, "call closeLater() instead");
        }
    }

    /** A wait of no time cannot block. */
    void waiting(Duration timeout) {
        if (timeout.isPositive()) {
            checkMayBlock("await()", "return from the callback first, or make the call on another thread");
        }
    }

    /** Reports what is still open, once for each line that created some of it. */
    void leaked(Collection<Resource> open) {
        Map<String, List<Resource>> byLine = new LinkedHashMap<>();
        Map<String, Site> sites = new HashMap<>();
        for (Resource resource : open) {
            Site createdAt = resource.createdAt;
            if (createdAt != null) {
                sites.putIfAbsent(createdAt.line(), createdAt);
                byLine.computeIfAbsent(createdAt.line(), _ -> new ArrayList<>()).add(resource);
            }
        }
        byLine.forEach((line, resources) -> findings.accept(new Finding(
                GuardReport.Check.LEAK,
                "",
                "still open when the device closed: "
                        + resources.stream()
                                .limit(3)
                                .map(each -> Objects.toString(each.leakName, each.toString()))
                                .collect(Collectors.joining(", "))
                        + (resources.size() > 3 ? " and " + (resources.size() - 3) + " more" : ""),
                List.of(Map.entry("created", requireNonNull(sites.get(line)))),
                "close what this line creates, best with try-with-resources, before the device")));
    }
}
