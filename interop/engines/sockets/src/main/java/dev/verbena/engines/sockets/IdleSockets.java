package dev.verbena.engines.sockets;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * {@code server} or {@code client}: reports its memory for each line of input. The line is a number, and the client first opens sockets until it
 * has that many. Each carries one echo.
 */
final class IdleSockets {
    /** Lets the compiler finish, and the collector give pages back. */
    private static final Duration SETTLING = Duration.ofSeconds(1);

    private IdleSockets() {}

    static void main(String[] args) throws IOException, InterruptedException {
        boolean isClient = args[0].equals("client");
        if (!isClient) {
            SelectorEcho echo = new SelectorEcho(false);
            echo.listen();
            Thread.ofPlatform().daemon().start(echo::run);
        }
        List<Socket> sockets = new ArrayList<>();
        for (String line; (line = IO.readln()) != null; ) {
            while (isClient && sockets.size() < Integer.parseInt(line)) {
                sockets.add(BlockingEcho.connect());
                BlockingEcho.exchange(sockets.getLast(), new byte[Arguments.BYTES]);
            }
            Thread.sleep(SETTLING);
            System.gc();
            long heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
            Thread.sleep(SETTLING);
            Report.print(Map.of("heap", heap, "rss", residentBytes()));
        }
    }

    private static long residentBytes() {
        return Report.aboutThisProcess("status")
                .lines()
                .filter(line -> line.startsWith("VmRSS:"))
                .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
    }
}
