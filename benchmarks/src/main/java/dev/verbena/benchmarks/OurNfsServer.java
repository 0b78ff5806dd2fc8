package dev.verbena.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** {@code verbena nfs serve} on loopback, in a heap of 256 MiB. Each client chooses between the wire and shared memory. */
final class OurNfsServer implements AutoCloseable {
    static final String SMALL_HEAP = "-Xmx256m";
    private static final Pattern PORTS = Pattern.compile("listening .*:(\\d+) \\(TCP (\\d+), MOUNT (\\d+)\\)");

    final Child process;
    final String provider;
    final int rdmaPort;
    final int tcpPort;
    final int mountPort;

    OurNfsServer(Path export, String provider) throws IOException {
        this.provider = provider;
        process = Child.verbena(
                List.of(
                        "nfs",
                        "serve",
                        export.toString(),
                        "--listen=127.0.0.1:0",
                        "--no-root-squash",
                        "--provider=" + provider),
                SMALL_HEAP + ' ' + Child.SHARED_MEMORY);
        Matcher ports = PORTS.matcher("");
        process.awaitLine(line -> ports.reset(line).matches(), 0);
        rdmaPort = Integer.parseInt(ports.group(1));
        tcpPort = Integer.parseInt(ports.group(2));
        mountPort = Integer.parseInt(ports.group(3));
    }

    @Override
    public void close() {
        process.close();
    }
}
