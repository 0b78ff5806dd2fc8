package dev.verbena;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The counters of a device: its provider's, those of its queue pairs open and closed, and their beans. */
final class DeviceCounters {
    private static final AtomicInteger INSTANCES = new AtomicInteger();

    private final Device device;
    private final Map<QueuePair, Runnable> open = new HashMap<>();
    private final Map<String, Long> ofClosed = new TreeMap<>();
    private final Map<String, Long> outcomes = new ConcurrentHashMap<>();

    private long registeredBytes;
    private long releasedBytes;

    /** Null unless JMX is on. */
    private final @Nullable String beanKeys;

    private final Runnable unregister;

    DeviceCounters(Device device, boolean jmx) {
        this.device = device;
        new CompletionCounters().addTo(ofClosed);
        outcomes.put("connected", 0L);
        Arrays.stream(Reason.values()).forEach(reason -> outcomes.put(CompletionCounters.nameOf("ended", reason), 0L));
        beanKeys = jmx
                ? "device=" + CountersBean.quote(device.info().name()) + ",instance=" + INSTANCES.incrementAndGet()
                : null;
        unregister = jmx
                ? CountersBean.register("dev.verbena:type=Device," + beanKeys, this::snapshot, device::toString)
                : () -> {};
    }

    synchronized void onOpened(QueuePair queuePair) {
        open.put(
                queuePair,
                beanKeys == null
                        ? () -> {}
                        : CountersBean.register(
                                "dev.verbena:type=QueuePair," + beanKeys + ",number=" + queuePair.number(),
                                queuePair::counters,
                                () -> queuePair
                                        + queuePair
                                                .peer()
                                                .map(peer -> " to " + peer)
                                                .orElse("")));
    }

    synchronized void onClosed(QueuePair queuePair) {
        requireNonNull(open.remove(queuePair)).run();
        queuePair.completionCounters.addTo(ofClosed);
    }

    synchronized void onRegistered(long bytes) {
        registeredBytes += bytes;
    }

    synchronized void onReleased(long bytes) {
        releasedBytes += bytes;
    }

    /** May be called under a provider's lock. */
    void onConnected() {
        outcomes.merge("connected", 1L, Long::sum);
    }

    /** May be called under a provider's lock. */
    void onEnded(Reason reason) {
        outcomes.merge(CompletionCounters.nameOf("ended", reason), 1L, Long::sum);
    }

    Map<String, Long> snapshot() {
        Map<String, Long> counters = new TreeMap<>(outcomes);
        synchronized (this) {
            counters.putAll(ofClosed);
            counters.put("regions.registered_bytes", registeredBytes);
            counters.put("regions.released_bytes", releasedBytes);
            open.keySet().forEach(queuePair -> queuePair.completionCounters.addTo(counters));
        }
        counters.put(
                "guard.reports",
                device.guard().reports().stream().mapToLong(GuardReport::count).sum());
        counters.putAll(device.driver.counters());
        return Collections.unmodifiableMap(counters);
    }

    void close() {
        unregister.run();
    }
}
