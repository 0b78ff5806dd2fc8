package dev.verbena.benchmarks;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.FragmentAssembler;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.FragmentHandler;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.HdrHistogram.Histogram;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * What Java gets from Aeron's IPC channel, with exclusive publications and busy loops. A stream is put together again in the receiver's memory.
 *
 * <p>Arguments: {@code latency|stream SIZE SECONDS DIRECTORY measure|follow}. The end that measures runs the media driver. The other goes on until
 * it is killed.
 */
final class AeronBaseline {
    private static final String CHANNEL = "aeron:ipc?mtu=65504";
    private static final int WARM_UP_SECONDS = 3;
    private static final int POLL_LIMIT = 256;

    private final ExclusivePublication out;
    private final Subscription in;
    private final UnsafeBuffer message;
    private final FragmentHandler counter = new FragmentAssembler((_, _, _, _) -> this.received++);
    private long received;

    private AeronBaseline(Aeron aeron, int size, boolean measures) {
        out = aeron.addExclusivePublication(CHANNEL, measures ? 1 : 2);
        in = aeron.addSubscription(CHANNEL, measures ? 2 : 1);
        message = new UnsafeBuffer(ByteBuffer.allocateDirect(size));
    }

    /** Takes half a round trip in microseconds, or messages a second times {@code scale}. */
    static Measurement measurement(String test, int size, double scale, int seconds) {
        List<String> options = List.of(
                "--add-opens=java.base/jdk.internal.misc=io.aeron.all",
                "--add-opens=java.base/java.util.zip=io.aeron.all",
                "--add-modules=jdk.unsupported");
        return new Measurement("Aeron " + test + " of " + size, () -> {
            try (Scratch folder = new Scratch(Path.of("/dev/shm"));
                    Child first =
                            Child.java(AeronBaseline.class, options, test, size, seconds, folder.path, "measure")) {
                first.awaitLine("ready"::equals, 0);
                try (Child _ = Child.java(AeronBaseline.class, options, test, size, seconds, folder.path, "follow")) {
                    return first.awaitFigures(seconds).get("result") * scale;
                }
            }
        });
    }

    static void main(String[] args) throws IOException {
        boolean latency = args[0].equals("latency");
        boolean measures = args[4].equals("measure");
        String directory = Path.of(args[3], "aeron").toString();
        if (measures) {
            MediaDriver.launch(
                    new MediaDriver.Context().aeronDirectoryName(directory).threadingMode(ThreadingMode.SHARED));
            IO.println("ready");
        }
        AeronBaseline end = new AeronBaseline(
                Aeron.connect(new Aeron.Context().aeronDirectoryName(directory)), Integer.parseInt(args[1]), measures);
        while (!measures) {
            if (latency) {
                end.receive();
            }
            end.send();
        }
        end.measure(latency, WARM_UP_SECONDS);
        Figures.print(Map.of("result", end.measure(latency, Integer.parseInt(args[2]))));
    }

    private double measure(boolean latency, int seconds) {
        Histogram roundTrips = new Histogram(3);
        long first = received;
        long start = System.nanoTime();
        long now = start;
        while (now - start < SECONDS.toNanos(seconds)) {
            long before = now;
            if (latency) {
                send();
            }
            receive();
            now = System.nanoTime();
            roundTrips.recordValue(now - before);
        }
        return latency ? roundTrips.getValueAtPercentile(50) / 2e3 : (received - first) * 1e9 / (now - start);
    }

    private void send() {
        while (out.offer(message) < 0) {
            Thread.onSpinWait();
        }
    }

    private void receive() {
        for (long before = received; received == before; ) {
            in.poll(counter, POLL_LIMIT);
        }
    }
}
