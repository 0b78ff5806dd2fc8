package dev.verbena.interop;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceInfo;
import dev.verbena.Event;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** What the native provider must survive. These run in the guest, on the device that has the given address. */
final class Lifecycles {
    private static final int ROUNDS = 100;
    private static final int RACES = 20;
    private static final int CALLERS = 6;
    private static final int SIZE = 64 * 1024;

    private Lifecycles() {}

    /** Opens, loads and closes a device again and again, and then shows what the kernel still holds for this process. */
    static void cycle(Device first, InetSocketAddress local) throws IOException {
        first.close();

        DeviceInfo adapter = Verbena.resolve(local).device();
        if (adapter.port()
                .filter(port -> port.isActive() && !port.gids().isEmpty())
                .isEmpty()) {
            throw new IOException("the native provider has chosen " + adapter + ", which has no active port");
        }
        // Unasked, Verbena prefers any adapter but siw to its own devices.
        System.clearProperty("verbena.provider");
        DeviceInfo best = Verbena.resolve(local).device();
        if (!best.provider().equals(adapter.name().startsWith("siw") ? "iwarp" : "native")) {
            throw new IOException("beside " + adapter + ", the best device is " + best);
        }
        for (int round = 0; round < ROUNDS; round++) {
            try (Device device = Verbena.open("native")) {
                Ends ends = Ends.connect(device, local);
                ends.read();
            }
        }
        try (Device device = Verbena.open("native")) {
            race(device);
        }
        System.out.println(ROUNDS + " rounds done");
        for (String kind : List.of("qp", "cq", "mr", "pd", "cm_id", "ctx")) {
            run(
                    "rdma",
                    "resource",
                    "show",
                    kind,
                    "pid",
                    Long.toString(ProcessHandle.current().pid()));
        }
    }

    /** Deletes the device's link while Reads are under way, and throws what they then fail with. */
    static void remove(Device device, InetSocketAddress local) throws IOException {
        Ends ends = Ends.connect(device, local);
        ends.read();
        // It may not end before this process does, since librdmacm keeps the device open.
        new ProcessBuilder("rdma", "link", "delete", device.info().name()).start();
        try {
            while (true) {
                ends.read();
            }
        } finally {
            Optional<Event> event;
            do {
                event = device.events().next(Raw.PATIENCE);
            } while (event.isPresent() && !(event.get() instanceof Event.DeviceFailed));
            System.out.println(event.isPresent() ? "the device failed" : "no event came");
            device.close();
            System.out.println("it has closed");
        }
    }

    /** Closes objects while other threads call them. A call may only succeed, or find its object closed. */
    private static void race(Device device) throws IOException {
        ProtectionDomain domain = device.defaultDomain();
        QueuePairOptions options = QueuePairOptions.reliable(device.createCompletionQueue(1024));
        try (ExecutorService threads = Executors.newFixedThreadPool(CALLERS)) {
            for (int round = 0; round < RACES; round++) {
                QueuePair queuePair = domain.createQueuePair(options);
                closeUnderCalls(threads, queuePair, queuePair::query);
                SharedReceiveQueue shared = domain.createSharedReceiveQueue(4, 1);
                closeUnderCalls(threads, shared, () -> {
                    shared.requestEventBelow(1, device.events());
                    return shared;
                });
            }
        } catch (InterruptedException | ExecutionException e) {
            throw new IOException(e);
        }
    }

    private static void closeUnderCalls(ExecutorService threads, Resource resource, Callable<?> call)
            throws InterruptedException, ExecutionException {
        CountDownLatch calling = new CountDownLatch(CALLERS);
        List<Future<?>> callers = new ArrayList<>();
        for (int count = 0; count < CALLERS; count++) {
            callers.add(threads.submit(() -> {
                calling.countDown();
                try {
                    while (true) {
                        call.call();
                    }
                } catch (IllegalStateException closed) {
                    return closed;
                }
            }));
        }
        calling.await();
        resource.close();
        for (Future<?> caller : callers) {
            caller.get();
        }
    }

    private static void run(String... command) throws IOException {
        if (new ProcessBuilder(command).inheritIO().start().onExit().join().exitValue() != 0) {
            throw new IOException(String.join(" ", command) + " failed");
        }
    }

    /** Closing the device closes them. */
    private record Ends(Connection client, Region target, RemoteRegion source) {
        static Ends connect(Device device, InetSocketAddress local) throws IOException {
            ConnectionOptions options =
                    ConnectionOptions.defaults().withTimeout(Raw.PATIENCE).withParameters(Raw.PARAMETERS);
            Listener listener = device.listen(new InetSocketAddress(local.getAddress(), 0), options);
            FutureTask<Connection> accepting = new FutureTask<>(listener::accept);
            Thread.ofPlatform().start(accepting);
            Connection client = device.connect(listener.localAddress(), options);
            try {
                Connection server = accepting.get();
                return new Ends(
                        client,
                        client.allocate(SIZE),
                        server.share(server.allocate(SIZE), Access.REMOTE_READ).remote());
            } catch (InterruptedException | ExecutionException e) {
                throw new IOException(e);
            }
        }

        void read() throws IOException {
            client.read(source, 0, target, 0, SIZE);
        }
    }
}
