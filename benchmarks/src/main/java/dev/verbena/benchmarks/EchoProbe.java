package dev.verbena.benchmarks;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.LongAdder;

/** One end of many {@link Connection}s, each with a virtual thread and one message of 64 bytes on its way. */
final class EchoProbe {
    private static final int SIZE = 64;
    private static final Duration WARM_UP = Duration.ofSeconds(5);

    private EchoProbe() {}

    /** Takes a provider and, for the client, a port, a number of connections and a number of seconds. */
    static void main(String[] args) throws IOException, InterruptedException {
        Device device = Verbena.open(args[0]);
        if (args.length == 1) {
            Listener listener = device.listen(Loopback.at(0));
            Loopback.announce(listener.localAddress());
            listener.serve(peer -> bounce(peer, new LongAdder()));
            return;
        }
        List<Connection> connections = new ArrayList<>();
        while (connections.size() < Integer.parseInt(args[2])) {
            connections.add(device.connect(Loopback.at(Integer.parseInt(args[1]))));
        }
        LongAdder trips = new LongAdder();
        List<FutureTask<Connection>> tasks = connections.stream()
                .map(peer -> new FutureTask<>(() -> {
                    peer.send(MemorySegment.ofArray(new byte[SIZE]));
                    bounce(peer, trips);
                    return peer;
                }))
                .toList();
        tasks.forEach(Thread::startVirtualThread);
        Thread.sleep(WARM_UP);
        long began = System.nanoTime();
        long before = trips.sum();
        Thread.sleep(Duration.ofSeconds(Integer.parseInt(args[3])));
        if (tasks.stream().anyMatch(FutureTask::isDone)) {
            throw new IOException("a connection has ended");
        }
        Figures.print(Map.of("round_trips_per_s", (trips.sum() - before) * 1e9 / (System.nanoTime() - began)));
    }

    private static void bounce(Connection peer, LongAdder trips) throws IOException {
        for (MemorySegment message = MemorySegment.ofArray(new byte[SIZE]);
                peer.receive(message) >= 0;
                trips.increment()) {
            peer.send(message);
        }
    }
}
