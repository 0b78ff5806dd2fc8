package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** SDP on iWARP beside the JDK's blocking TCP sockets. */
final class SdpTable {
    private SdpTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        List<Pairing> lines = new ArrayList<>();
        for (String path : List.of(Child.WIRE, Child.SHARED_MEMORY)) {
            lines.add(line("64-byte round trip", "µs", path, SdpProbe.Test.ECHO, seconds));
            lines.add(line("Streams, 64 KiB arrays", "MiB/s", path, SdpProbe.Test.STREAMS, seconds));
            lines.add(line("Channels, 1 MiB direct buffers", "MiB/s", path, SdpProbe.Test.CHANNELS, seconds));
        }
        return Pairing.table(rounds, lines);
    }

    private static Pairing line(String title, String unit, String path, SdpProbe.Test test, int seconds) {
        Measurement tcp = probe("tcp", Child.WIRE, test, seconds);
        return new Pairing(
                title + (path.equals(Child.WIRE) ? "" : ", in shared memory") + " (" + unit + ')',
                probe("iwarp", path, test, seconds),
                test == SdpProbe.Test.ECHO
                        ? new Comparison.Target(Comparison.Bound.AT_MOST, 1.5, tcp, "TCP")
                        : new Comparison.Target(Comparison.Bound.AT_LEAST, 0.7, tcp, "TCP"));
    }

    private static Measurement probe(String network, String path, SdpProbe.Test test, int seconds) {
        return new Measurement(test + " on " + network + " with " + path, () -> {
            try (Child server = Child.java(SdpProbe.class, List.of(path), network, test);
                    Child client =
                            Child.java(SdpProbe.class, List.of(path), network, test, server.awaitPort(), seconds)) {
                return client.awaitFigures(seconds).get("figure");
            }
        });
    }
}
