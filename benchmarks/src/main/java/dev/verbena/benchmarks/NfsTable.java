package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;
import static dev.verbena.benchmarks.Comparison.Bound.AT_MOST;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** NFS beside nfs-ganesha and libnfs. The servers stay up, and each client is a fresh process. */
final class NfsTable {
    private static final int FILE_MIB = 4096;
    private static final int EXPECTED_SECONDS = 30;

    private NfsTable() {}

    static Table measure(int rounds) throws IOException {
        try (Scratch files = new Scratch();
                Ganesha ganesha = new Ganesha(files.path);
                OurNfsServer iwarp = new OurNfsServer(files.path, "iwarp")) {
            files.file("large", FILE_MIB);
            files.directory("10000", 10_000);
            files.directory("100000", 100_000);
            Measurement peer = cat("nfs-cat from ganesha", ganesha.beside(), ganesha.url("large"));
            String overTcp = "nfs://127.0.0.1//large?nfsport=" + iwarp.tcpPort + "&mountport=" + iwarp.mountPort;
            Measurement few = probe(iwarp, Child.WIRE, "10000", "ms");
            return Pairing.table(
                    rounds,
                    List.of(
                            new Pairing(
                                    "4 GiB, our client and server on iWARP (MiB/s)",
                                    probe(iwarp, Child.WIRE, "large", "mib_per_s"),
                                    new Comparison.Target(AT_LEAST, 1.5, peer, "ganesha")),
                            new Pairing(
                                    "4 GiB, our client and server in shared memory (MiB/s)",
                                    probe(iwarp, Child.SHARED_MEMORY, "large", "mib_per_s"),
                                    new Comparison.Target(AT_LEAST, 1.5, peer, "ganesha")),
                            new Pairing(
                                    "4 GiB, libnfs from our server on TCP (MiB/s)",
                                    cat("nfs-cat from Verbena", List.of(), overTcp),
                                    new Comparison.Target(AT_LEAST, 1, peer, "ganesha")),
                            new Pairing(
                                    "READDIRPLUS of 100,000 entries (ms)",
                                    probe(iwarp, Child.WIRE, "100000", "ms"),
                                    new Comparison.Target(AT_MOST, 12, few, "10,000"))));
        }
    }

    private static Measurement cat(String name, List<String> prefix, String url) {
        List<String> command = new ArrayList<>(prefix);
        command.addAll(List.of("sh", "-c", "exec nfs-cat \"$0\" >/dev/null", url));
        return new Measurement(name, () -> {
            long began = System.nanoTime();
            try (Child client = new Child("nfs-cat", command, Map.of())) {
                client.awaitSuccess(EXPECTED_SECONDS);
                return FILE_MIB / ((System.nanoTime() - began) / 1e9);
            }
        });
    }

    private static Measurement probe(OurNfsServer server, String dataPath, String path, String figure) {
        List<String> options = List.of(OurNfsServer.SMALL_HEAP, dataPath, "-Dverbena.provider=" + server.provider);
        return new Measurement(path + " on " + server.provider + " with " + dataPath, () -> {
            try (Child probe = Child.java(NfsProbe.class, options, server.rdmaPort, server.mountPort, path)) {
                return probe.awaitFigures(EXPECTED_SECONDS).get(figure);
            }
        });
    }
}
