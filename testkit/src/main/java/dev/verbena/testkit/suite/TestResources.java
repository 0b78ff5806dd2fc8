package dev.verbena.testkit.suite;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Resource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;

/** The objects that are closed for a test when it ends. Anything else that the test leaves open is a leak, and fails it. Thread-safe. */
final class TestResources {
    private static final Map<Device, List<Item>> KEPT = new ConcurrentHashMap<>();

    private TestResources() {}

    static <T extends Resource> T keep(T resource) {
        add(resource.device(), new Item(resource::isClosed, resource::closeLater));
        return resource;
    }

    static Connection keep(Connection connection) {
        add(connection.domain().device(), new Item(() -> false, connection::closeLater));
        return connection;
    }

    static Listener keep(Device device, Listener listener) {
        add(device, new Item(() -> false, listener::closeLater));
        return listener;
    }

    private static void add(Device device, Item item) {
        List<Item> items = KEPT.computeIfAbsent(device, _ -> new CopyOnWriteArrayList<>());
        // Tests of the footprint must not find closed objects here.
        KEPT.keySet().removeIf(Device::isClosed);
        items.removeIf(old -> old.isClosed.getAsBoolean());
        items.add(item);
    }

    /** Closes what was kept, in whatever order it needs, and the device. */
    static void closeWith(Device device) {
        List<Item> items = KEPT.remove(device);
        if (items != null && !device.isClosed()) {
            items.forEach(item -> item.closeLater.run());
        }
        device.close();
    }

    private record Item(BooleanSupplier isClosed, Runnable closeLater) {}
}
