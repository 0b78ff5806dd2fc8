package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.List;

/** SDP on iWARP beside the JDK's blocking TCP sockets. */
final class SdpTable {
    private SdpTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        return Pairing.table(
                rounds,
                List.of(
                        line("64-byte round trip (µs)", SdpProbe.Test.ECHO, Comparison.Bound.AT_MOST, 1.5, seconds),
                        line(
                                "Streams, 64 KiB arrays (MiB/s)",
                                SdpProbe.Test.STREAMS,
                                Comparison.Bound.AT_LEAST,
                                0.7,
                                seconds),
                        line(
                                "Channels, 1 MiB direct buffers (MiB/s)",
                                SdpProbe.Test.CHANNELS,
                                Comparison.Bound.AT_LEAST,
                                0.7,
                                seconds)));
    }

    private static Pairing line(String title, SdpProbe.Test test, Comparison.Bound bound, double ratio, int seconds) {
        return new Pairing(
                title,
                probe("iwarp", test, seconds),
                new Comparison.Target(bound, ratio, probe("tcp", test, seconds), "TCP"));
    }

    private static Measurement probe(String network, SdpProbe.Test test, int seconds) {
        return new Measurement(test + " on " + network, () -> {
            try (Child server = Child.java(SdpProbe.class, List.of(), network, test);
                    Child client = Child.java(SdpProbe.class, List.of(), network, test, server.awaitPort(), seconds)) {
                return client.awaitFigures(seconds).get("figure");
            }
        });
    }
}
