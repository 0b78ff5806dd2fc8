package dev.verbena;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The counters of a device: its provider's, those of its queue pairs open and closed, and their beans. */
final class DeviceCounters {
    static final String CONNECTED = "connected";
    static final String REGISTERED_BYTES = "regions.registered_bytes";
    static final String RELEASED_BYTES = "regions.released_bytes";

    private static final AtomicInteger INSTANCES = new AtomicInteger();

    private final Device device;

    /** The open queue pairs, each with what unregisters its bean. */
    private final Map<QueuePair, Runnable> open = new HashMap<>();

    /** The device's own counts, and those of the closed queue pairs. */
    private final Map<String, Long> totals = new ConcurrentHashMap<>();

    /** Null unless JMX is on. */
    private final @Nullable String beanKeys;

    private final Runnable unregister;

    DeviceCounters(Device device, boolean jmx) {
        this.device = device;
        new CompletionCounters().addTo(totals);
        List.of(CONNECTED, REGISTERED_BYTES, RELEASED_BYTES).forEach(name -> add(name, 0));
        Arrays.stream(Reason.values()).forEach(reason -> add(CompletionCounters.nameOf("ended", reason), 0));
        beanKeys = jmx
                ? "device=" + CountersBean.quote(device.info().name()) + ",instance=" + INSTANCES.incrementAndGet()
                : null;
        unregister = jmx
                ? CountersBean.register("dev.verbena:type=Device," + beanKeys, this::snapshot, device::toString)
                : () -> {};
    }

    synchronized void onOpened(QueuePair queuePair) {
        open.put(queuePair, beanKeys == null ? () -> {} : registerBean(queuePair));
    }

    private Runnable registerBean(QueuePair queuePair) {
        return CountersBean.register(
                "dev.verbena:type=QueuePair," + beanKeys + ",number=" + queuePair.number(),
                queuePair::counters,
                () -> queuePair + queuePair.peer().map(peer -> " to " + peer).orElse(""));
    }

    synchronized void onClosed(QueuePair queuePair) {
        requireNonNull(open.remove(queuePair)).run();
        queuePair.completionCounters.addTo(totals);
    }

    /** May be called under a provider's lock. */
    void add(String name, long amount) {
        totals.merge(name, amount, Long::sum);
    }

    Map<String, Long> snapshot() {
        Map<String, Long> counters = new TreeMap<>();
        synchronized (this) {
            counters.putAll(totals);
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
