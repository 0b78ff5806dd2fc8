package dev.verbena.benchmarks;

import dev.verbena.DataPath;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.GuardOptions;
import dev.verbena.Verbena;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import javax.management.JMException;

/**
 * A process of the {@link Soak}: it serves every protocol, and is a client of the other two. A failed round is expected, and counted. A
 * wrong byte, a hang or a report of the guard ends the process. Each line of input asks for its figures.
 */
final class SoakNode {
    static final int NODES = 3;
    private static final Duration HANG = Duration.ofSeconds(150);
    private static final Duration PAUSE = Duration.ofMillis(100);
    /** Faults keep a connection on the wire, so shared memory has only the kills. */
    private static final List<Network> NETWORKS = List.of(
            new Network(
                    "iwarp",
                    DeviceOptions.of("iwarp").withFaults("delay=0ms..1ms,loss=0.1%,reset=0.005%"),
                    DataPath.TCP,
                    17_400),
            new Network(
                    "roce",
                    DeviceOptions.of("roce")
                            .withFaults("loss=0.5%,reorder=0.5%,duplicate=0.2%,corrupt=0.1%,reset=0.002%"),
                    DataPath.UDP,
                    17_500),
            new Network("shm", DeviceOptions.of("iwarp"), DataPath.SHARED_MEMORY, 17_600));

    private static final Map<String, LongAdder> COUNTS = new ConcurrentHashMap<>();
    private static final Map<Thread, Long> ROUND_BEGAN = new ConcurrentHashMap<>();

    private SoakNode() {}

    /** Takes its number, and a directory. */
    static void main(String[] args) throws IOException, JMException {
        Thread.setDefaultUncaughtExceptionHandler(
                (thread, e) -> die(thread.getName() + ": " + e + " at " + Arrays.toString(e.getStackTrace())));
        int self = Integer.parseInt(args[0]);
        for (Network network : NETWORKS) {
            Device device = Verbena.open(network.options
                    .withLocalAddress(addressOf(self))
                    .withGuard(GuardOptions.defaults()
                            .withStallThreshold(Duration.ofSeconds(10))
                            .withListener(report -> die(report.toString()))));
            SoakWork work =
                    new SoakWork(device, network, self, Files.createDirectories(Path.of(args[1], network.name + self)));
            work.rounds().forEach((protocol, round) -> repeat(network.name + ' ' + protocol, round, self));
            if (device.capabilities().supports(Feature.DATAGRAMS)) {
                start("ipoib", new SoakPackets(device, self, counter("roce ipoib packets"))::run);
            }
        }
        while (IO.readln() != null) {
            report();
        }
        Runtime.getRuntime().halt(0);
    }

    static InetAddress addressOf(int node) {
        return InetAddress.ofLiteral("127.77.0." + (node + 1));
    }

    private static LongAdder counter(String name) {
        return COUNTS.computeIfAbsent(name, _ -> new LongAdder());
    }

    private static void repeat(String name, SoakWork.Round round, int self) {
        LongAdder done = counter(name + " rounds");
        LongAdder failed = counter(name + " failed");
        IntStream.range(0, NODES)
                .filter(peer -> peer != self)
                .forEach(peer -> start(name + " to " + peer, () -> {
                    for (SplittableRandom random = new SplittableRandom(); ; LockSupport.parkNanos(PAUSE.toNanos())) {
                        byte[] data = new byte[512 * (1 + random.nextInt(1 << random.nextInt(12)))];
                        random.nextBytes(data);
                        ROUND_BEGAN.put(Thread.currentThread(), System.nanoTime());
                        try {
                            require(Arrays.equals(round.thereAndBack(addressOf(peer), data), data), name);
                            done.increment();
                        } catch (IOException | UncheckedIOException e) {
                            // The second is how a close reports that the connection broke.
                            failed.increment();
                        }
                    }
                }));
    }

    static void start(String name, Task task) {
        Thread.ofPlatform().name(name).start(() -> {
            try {
                task.run();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    static void require(boolean isRight, String protocol) {
        if (!isRight) {
            die(protocol + " has delivered wrong bytes");
        }
    }

    private static void report() throws IOException, JMException {
        ROUND_BEGAN.forEach((thread, began) -> {
            if (System.nanoTime() - began > HANG.toNanos()) {
                die(thread.getName() + " hangs at " + Arrays.toString(thread.getStackTrace()));
            }
        });
        Map<String, Number> figures = new TreeMap<>(COUNTS);
        figures.putAll(Footprint.now());
        Figures.print(figures);
    }

    /** The soak quotes the last line. */
    static synchronized void die(String why) {
        IO.println(why.replace('\n', ' '));
        Runtime.getRuntime().halt(1);
    }

    /** {@code port} is that of Connection. NFS's three, iSER's and SDP's follow. */
    record Network(String name, DeviceOptions options, DataPath path, int port) {}

    interface Task {
        void run() throws IOException;
    }
}
