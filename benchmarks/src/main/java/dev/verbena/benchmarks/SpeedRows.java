package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;
import static dev.verbena.benchmarks.Comparison.Bound.AT_MOST;
import static dev.verbena.benchmarks.Comparison.Bound.BELOW;

import dev.verbena.benchmarks.Comparison.Target;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What is compared with what, and the targets. */
final class SpeedRows {
    private static final int SMALL = 64;
    private static final int LARGE = 1 << 20;

    private final int seconds;
    private final Measurement socketBulk;

    SpeedRows(int seconds) {
        this.seconds = seconds;
        this.socketBulk = socket("bulk", LARGE);
    }

    List<Comparison> select(Set<Row> rows) {
        List<Comparison> selected = new ArrayList<>();
        for (Row row : rows) {
            selected.addAll(
                    switch (row) {
                        case LATENCY -> List.of(latency());
                        case WRITE -> List.of(write());
                        case READ -> List.of(read());
                        case RATE -> rates();
                        case ROCE -> roce();
                        case SHM, RUN, GUARD, ALLOCATION, IDLE, NFS, NFS4, ISER, SDP, AGENT, IPOIB, SCALE, BUSY ->
                            List.of();
                    });
        }
        return selected;
    }

    private Comparison latency() {
        Measurement ucx = Ucx.measurement("tag_lat", SMALL, "50.0_percentile_lat", seconds);
        Measurement socket = socket("latency", SMALL);
        return compare(
                "64-byte Send, half a round trip (us)",
                "send --latency --size " + SMALL,
                "p50_us",
                ucx,
                socket,
                new Target(BELOW, 1, ucx, "UCX"),
                new Target(AT_MOST, 1.2, socket, "socket"));
    }

    private Comparison write() {
        Measurement ucx = Ucx.measurement("ucp_put_bw", LARGE, "overall_bw", seconds);
        Target target = new Target(AT_LEAST, 1, ucx, "UCX");
        return compare("1 MiB Write (MiB/s)", "write --size " + LARGE, "mib_per_s", ucx, socketBulk, target);
    }

    private Comparison read() {
        Measurement ucx = Ucx.measurement("ucp_get", LARGE, "overall_bw", seconds);
        Target target = new Target(AT_LEAST, 0.9, socketBulk, "socket");
        return compare("1 MiB Read (MiB/s)", "read --size " + LARGE, "mib_per_s", ucx, socketBulk, target);
    }

    private List<Comparison> rates() {
        Measurement ucx = Ucx.measurement("tag_bw", SMALL, "overall_mr", seconds);
        Target target = new Target(AT_LEAST, 20, ucx, "UCX");
        String sends = "send --size " + SMALL + " --batch ";
        return List.of(
                compare("64-byte Sends, 64 to a flush (1/s)", sends + 64, "messages_per_s", ucx, null, target),
                compare("64-byte Sends, 1 to a flush (1/s)", sends + 1, "messages_per_s", ucx, null));
    }

    private List<Comparison> roce() {
        Measurement ucx = Ucx.measurement("tag_bw", SMALL, "overall_mr", seconds);
        Measurement socket = socket("latency", SMALL);
        String write = "write --provider roce --size " + LARGE;
        Target half = new Target(AT_LEAST, 0.5, socketBulk, "socket");
        Comparison lossless = compare("RoCE: 1 MiB Write (MiB/s)", write, "mib_per_s", null, socketBulk, half);
        return List.of(
                lossless,
                compare(
                        "RoCE: 1 MiB Read (MiB/s)",
                        "read --provider roce --size " + LARGE,
                        "mib_per_s",
                        null,
                        socketBulk,
                        half),
                compare(
                        "RoCE: 64-byte Send, half a round trip (us)",
                        "send --provider roce --latency --size " + SMALL,
                        "p50_us",
                        null,
                        socket,
                        new Target(AT_MOST, 1.5, socket, "socket")),
                compare(
                        "RoCE: 64-byte Sends, 64 to a flush (1/s)",
                        "send --provider roce --batch 64 --size " + SMALL,
                        "messages_per_s",
                        ucx,
                        null,
                        new Target(AT_LEAST, 5, ucx, "UCX")),
                compare(
                        "RoCE: 1 MiB Write, 1% loss each way (MiB/s)",
                        write + " --faults loss=1%,seed=7",
                        "mib_per_s",
                        null,
                        null,
                        new Target(AT_LEAST, 0.25, lossless.verbena(), "lossless")));
    }

    private Comparison compare(
            String title,
            String test,
            String field,
            @Nullable Measurement ucx,
            @Nullable Measurement socket,
            Target... targets) {
        return new Comparison(
                title, perf(test, field, Child.WIRE), perf(test, field, Child.NIO), ucx, socket, List.of(targets));
    }

    Measurement perf(String test, String field, String path) {
        return new Measurement("verbena perf " + test + " (" + path + ")", () -> {
            try (Child server = Child.verbena(path, "perf " + test + " --listen 127.0.0.1:0");
                    Child client = Child.verbena(
                            path,
                            "perf %s --json --seconds %d --connect 127.0.0.1:%d"
                                    .formatted(test, seconds, server.awaitPort()))) {
                return client.awaitFigures(seconds).get(field);
            }
        });
    }

    private Measurement socket(String test, int size) {
        return new Measurement("socket " + test, () -> takeSocket(test, size));
    }

    private double takeSocket(String test, int size) throws IOException {
        try (Child server = Child.java(SocketBaseline.class, List.of(), test, size, seconds);
                Child _ = Child.java(SocketBaseline.class, List.of(), test, size, seconds, server.awaitPort())) {
            return server.awaitFigures(seconds).get("result");
        }
    }
}
