package dev.verbena.engines.sockets;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;

/**
 * {@code server} or {@code client}: prints a report for each line of input. For a number, the client opens sockets until it has that many. For
 * {@code measure}, either end reports its memory.
 */
final class IdleSockets {
    /** Each socket carries so many. They touch every page that short messages go round in. */
    private static final int ECHOES = 64;

    /** Lets the compiler finish, and the collector give pages back. */
    private static final Duration SETTLING = Duration.ofSeconds(1);

    /** HotSpot frees the working memory of its compilers at this interval. */
    private static final Duration ARENA_CLEANING = Duration.ofSeconds(5);

    private IdleSockets() {}

    static void main(String[] args) throws IOException, InterruptedException, JMException {
        if (args[0].equals("server")) {
            SelectorEcho echo = new SelectorEcho(false);
            echo.listen();
            Thread.ofPlatform().daemon().start(echo::run);
        }
        List<Socket> sockets = new ArrayList<>();
        for (String line; (line = IO.readln()) != null; ) {
            if (line.equals("measure")) {
                Report.print(measure());
            } else {
                open(sockets, Integer.parseInt(line));
                Report.print(Map.of("sockets", sockets.size()));
            }
        }
    }

    private static void open(List<Socket> sockets, int count) throws IOException {
        byte[] message = new byte[Arguments.BYTES];
        while (sockets.size() < count) {
            sockets.add(BlockingEcho.connect());
            for (int echo = 0; echo < ECHOES; echo++) {
                BlockingEcho.exchange(sockets.getLast(), message);
            }
        }
    }

    /**
     * Returns the live {@code heap}, and three resident sizes: {@code rss} as it is, {@code trimmed} once the C library has given back what was
     * freed, and {@code shrunk} once the collector has also given up its spare room.
     */
    private static Map<String, Long> measure() throws InterruptedException, JMException {
        // The first call loads some mebibytes of classes, which all three sizes should have.
        MBeanServer beans = ManagementFactory.getPlatformMBeanServer();
        Thread.sleep(SETTLING);
        System.gc();
        long heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        Thread.sleep(SETTLING);
        long rss = residentBytes();
        Thread.sleep(ARENA_CLEANING);
        beans.invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"), "systemTrimNativeHeap", null, null);
        long trimmed = residentBytes();
        shrinkHeap();
        return Map.of("heap", heap, "rss", rss, "trimmed", trimmed, "shrunk", residentBytes());
    }

    private static void shrinkHeap() throws InterruptedException {
        HotSpotDiagnosticMXBean vm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        String least = vm.getVMOption("MinHeapFreeRatio").getValue();
        String most = vm.getVMOption("MaxHeapFreeRatio").getValue();
        vm.setVMOption("MinHeapFreeRatio", "0");
        vm.setVMOption("MaxHeapFreeRatio", "0");
        System.gc();
        Thread.sleep(SETTLING);
        vm.setVMOption("MaxHeapFreeRatio", most);
        vm.setVMOption("MinHeapFreeRatio", least);
    }

    /** It counts shared pages in full, though the other end does too. */
    private static long residentBytes() {
        return Report.aboutThisProcess("status")
                .lines()
                .filter(line -> line.startsWith("VmRSS:"))
                .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
    }
}
