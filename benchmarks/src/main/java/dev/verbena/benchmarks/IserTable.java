package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** iSER and iSCSI beside tgt and iscsi-perf, at a queue depth of 32 on a cached file. The targets stay up. */
final class IserTable {
    private static final String NAME = "iqn.2026-01.test:benchmark";
    private static final int FILE_MIB = 1024;
    private static final int BLOCK = 512;
    private static final Pattern AVERAGE = Pattern.compile("iops average (\\d+)");

    /** It runs in namespaces of its own, so that nothing of this machine's is disturbed. */
    private static final String TGT = """
            ip link set lo up && mount -t tmpfs run /run || exit
            tgtd -f &
            until tgtadm --mode target --op new --tid 1 --targetname $1 2>/dev/null; do sleep 0.1; done
            tgtadm --mode logicalunit --op new --tid 1 --lun 1 --backing-store "$0" && tgtadm --mode target --op bind --tid 1 -I ALL && echo ready && wait
            """;

    private IserTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        try (Scratch files = new Scratch()) {
            String file = files.file("disk", FILE_MIB).toString();
            try (Child tgt = new Child(
                            "tgtd",
                            List.of(
                                    "unshare",
                                    "--net",
                                    "--mount-proc",
                                    "--pid",
                                    "--kill-child",
                                    "sh",
                                    "-c",
                                    TGT,
                                    file,
                                    NAME),
                            Map.of());
                    Child ours = Child.verbena(
                            List.of(
                                    "iser",
                                    "serve",
                                    file,
                                    "--iqn",
                                    NAME,
                                    "--listen=127.0.0.1:0",
                                    "--state=" + files.path.resolve("state")),
                            OurNfsServer.SMALL_HEAP + ' ' + Child.SHARED_MEMORY)) {
                tgt.awaitLine("ready"::equals, 0);
                int port = ours.awaitPort();
                List<Pairing> lines = new ArrayList<>();
                for (int bytes : List.of(4096, 1 << 20)) {
                    String reads = bytes == 4096 ? "Random reads of 4 KiB, " : "Random reads of 1 MiB, ";
                    Measurement peer = perf(
                            List.of("nsenter", "--net", "--target", String.valueOf(tgt.pid())),
                            "127.0.0.1/" + NAME + "/1",
                            bytes,
                            seconds);
                    Comparison.Target target =
                            new Comparison.Target(Comparison.Bound.AT_LEAST, bytes == 4096 ? 3 : 2, peer, "tgt");
                    lines.add(new Pairing(
                            reads + "our initiator and target on iWARP (1/s)",
                            probe(Child.WIRE, port, bytes, seconds),
                            target));
                    lines.add(new Pairing(
                            reads + "our initiator and target in shared memory (1/s)",
                            probe(Child.SHARED_MEMORY, port, bytes, seconds),
                            target));
                    lines.add(new Pairing(
                            reads + "iscsi-perf from our target on TCP (1/s)",
                            perf(List.of(), "127.0.0.1:" + port + '/' + NAME + "/0", bytes, seconds),
                            new Comparison.Target(Comparison.Bound.AT_LEAST, 1, peer, "tgt")));
                }
                return Pairing.table(rounds, lines);
            }
        }
    }

    private static Measurement perf(List<String> prefix, String disk, int bytes, int seconds) {
        List<String> command = new ArrayList<>(prefix);
        command.addAll(List.of(
                "iscsi-perf",
                "-r",
                "-m",
                String.valueOf(IserProbe.DEPTH),
                "-b",
                String.valueOf(bytes / BLOCK),
                "-t",
                String.valueOf(seconds),
                "iscsi://" + disk));
        return new Measurement("iscsi-perf of " + bytes + " from " + disk, () -> {
            try (Child client = new Child("iscsi-perf", command, Map.of())) {
                Matcher average = AVERAGE.matcher("");
                client.awaitLine(line -> average.reset(line).lookingAt(), seconds);
                return Double.parseDouble(average.group(1));
            }
        });
    }

    private static Measurement probe(String path, int port, int bytes, int seconds) {
        return new Measurement("our initiator, " + bytes + ", with " + path, () -> {
            try (Child probe =
                    Child.java(IserProbe.class, List.of(OurNfsServer.SMALL_HEAP, path), port, NAME, bytes, seconds)) {
                return probe.awaitFigures(seconds).get("reads_per_s");
            }
        });
    }
}
