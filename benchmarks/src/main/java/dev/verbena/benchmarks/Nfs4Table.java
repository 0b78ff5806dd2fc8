package dev.verbena.benchmarks;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** What NFSv4.1 costs the server beside NFSv3, and what a thousand clients take of its heap. */
final class Nfs4Table {
    private static final int MIB = 1 << 20;
    private static final int CAPACITY = 2 * MIB;

    /** The difference is small, so the two take turns more often than the machine changes its speed. */
    private static final int SLICES = 6;

    private static final int CLIENTS = 1000;
    private static final int FILES_EACH = 20;
    private static final int EXPECTED_SECONDS = 10;

    private Nfs4Table() {}

    static Table measure(int seconds, int rounds) throws IOException {
        try (Scratch files = new Scratch();
                OurNfsServer server = new OurNfsServer(files.path, "iwarp");
                SocketChannel socket = SocketChannel.open(Loopback.at(server.tcpPort))) {
            for (int index = 0; index < FILES_EACH; index++) {
                files.file("file-" + index, 1);
            }
            socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
            RawNfs client = new RawNfs(RawNfs.over(socket, CAPACITY), ByteBuffer.allocateDirect(CAPACITY), "benchmark");
            RawNfs.OpenFile file = client.open("file-0");
            List<Pairing> lines = new ArrayList<>();
            for (int bytes : List.of(4096, MIB)) {
                String size = bytes == MIB ? " of 1 MiB" : " of 4 KiB";
                lines.add(compare("READ" + size, server, seconds, version -> client.read(version, file, bytes)));
                lines.add(compare("WRITE" + size, server, seconds, version -> client.write(version, file, bytes)));
            }
            Table table = Pairing.table(rounds * SLICES, lines);
            table.add(
                    "Heap of 256 MiB with 1,000 clients on RDMA, each with 20 locked files (MiB)",
                    Table.number(heapWithClients(server)),
                    "",
                    "",
                    "");
            return table;
        }
    }

    private static Pairing compare(String title, OurNfsServer server, int seconds, Request request) {
        IntFunction<Measurement> cost = version -> new Measurement("NFSv" + version + ' ' + title, () -> {
            Duration before = server.process.cpuTime();
            long count = 0;
            for (long end = System.nanoTime() + SECONDS.toNanos(seconds) / SLICES;
                    System.nanoTime() - end < 0;
                    count++) {
                request.make(version);
            }
            return server.process.cpuTime().minus(before).toNanos() / 1e3 / count;
        });
        return new Pairing(
                title + ", the server's processor time (us)",
                cost.apply(4),
                new Comparison.Target(Comparison.Bound.AT_MOST, 1.1, cost.apply(3), "NFSv3"));
    }

    private static double heapWithClients(OurNfsServer server) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate(1024);
        try (Device device = Verbena.open("iwarp")) {
            for (int index = 0; index < CLIENTS; index++) {
                Connection connection = device.connect(
                        Loopback.at(server.rdmaPort),
                        ConnectionOptions.defaults().withReceives(2, 1024).raw());
                RawNfs client = new RawNfs(RawNfs.over(connection), buffer, "client " + index);
                for (int file = 0; file < FILES_EACH; file++) {
                    client.lockForReading(client.open("file-" + file));
                }
            }
            String jcmd =
                    Path.of(System.getProperty("java.home"), "bin", "jcmd").toString();
            try (Child histogram = new Child(
                    "jcmd", List.of(jcmd, String.valueOf(server.process.pid()), "GC.class_histogram"), Map.of())) {
                String total = histogram
                        .awaitLine(line -> line.startsWith("Total"), EXPECTED_SECONDS)
                        .strip();
                return Double.parseDouble(total.substring(total.lastIndexOf(' '))) / MIB;
            }
        }
    }

    private interface Request {
        void make(int version) throws IOException;
    }
}
