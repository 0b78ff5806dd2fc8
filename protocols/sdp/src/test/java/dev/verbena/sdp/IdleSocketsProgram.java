package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.JMException;
import javax.management.ObjectName;

/**
 * One end of many sockets. It prints what each costs in bytes, before and after it has carried bulk data both ways. The arguments are the provider,
 * the count and, for the client, the port that the server has printed.
 */
final class IdleSocketsProgram {
    static final String TRACKING = "-XX:NativeMemoryTracking=summary";

    private static final InetAddress SERVER = InetAddress.ofLiteral("127.0.0.2");

    /** The category that arenas and direct buffers allocate in. */
    private static final Pattern NATIVE = Pattern.compile("Other \\(reserved=\\d+, committed=(\\d+)");

    private final ByteBuffer data = ByteBuffer.allocate(100_000);
    private final Device device;
    private final Sdp sdp;
    private final InetSocketAddress address;
    private final ServerSocketChannel listener;

    private IdleSocketsProgram(String provider, int port) throws IOException {
        device = Verbena.open(DeviceOptions.of(provider)
                .withSetting("shm", "false")
                .withSetting("guard", "false")
                .withLocalAddress(port == 0 ? SERVER : InetAddress.getLoopbackAddress()));
        sdp = Sdp.on(device);
        address = new InetSocketAddress(SERVER, port);
        listener = port == 0 ? sdp.selectorProvider().openServerSocketChannel().bind(address) : null;
    }

    static void main(String[] arguments) throws Exception {
        int port = arguments.length > 2 ? Integer.parseInt(arguments[2]) : 0;
        new IdleSocketsProgram(arguments[0], port).run(Integer.parseInt(arguments[1]));
    }

    private void run(int count) throws Exception {
        if (listener != null) {
            IO.println("port " + listener.socket().getLocalPort());
        }
        // These load the classes, and start what each worker has once.
        List<SocketChannel> first = open(2 * device.workerCount());
        carryBulkAndSettle(first);
        long before = usedBytes(first.getFirst());
        long residentBefore = residentBytes();

        List<SocketChannel> sockets = open(count);
        IO.println("new " + (usedBytes(first.getFirst()) - before) / count);
        carryBulkAndSettle(sockets);
        IO.println("used " + (usedBytes(first.getFirst()) - before) / sockets.size());
        IO.println("resident " + (residentBytes() - residentBefore) / count);
        device.close();
    }

    private List<SocketChannel> open(int count) throws IOException {
        List<SocketChannel> sockets = new ArrayList<>();
        while (sockets.size() < count) {
            sockets.add(
                    listener != null
                            ? listener.accept()
                            : sdp.selectorProvider().openSocketChannel());
            if (listener == null) {
                sockets.getLast().connect(address);
            }
        }
        return sockets;
    }

    private void carryBulkAndSettle(List<SocketChannel> sockets) throws IOException {
        for (SocketChannel socket : sockets) {
            exchange(socket, data.capacity());
        }
        until(() -> sdp.counters().get("buffer_bytes") == 0);
        until(() -> device.counters().get("regions.registered_bytes")
                        - device.counters().get("regions.released_bytes")
                < 12 * 1024 * sdp.counters().get("connections_open"));
    }

    private void exchange(SocketChannel socket, int length) throws IOException {
        socket.write(data.clear().limit(length));
        socket.socket().getInputStream().readNBytes(data.array(), 0, length);
    }

    private static long residentBytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("RssAnon:"))
                .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
    }

    /** Returns the live heap and the native memory. Neither end goes on before both have measured. */
    private long usedBytes(SocketChannel peer) throws IOException, JMException {
        String report = (String) ManagementFactory.getPlatformMBeanServer()
                .invoke(
                        new ObjectName("com.sun.management:type=DiagnosticCommand"),
                        "vmNativeMemory",
                        new Object[] {new String[] {"summary", "scale=b"}},
                        new String[] {String[].class.getName()});
        Matcher matcher = NATIVE.matcher(report);
        if (!matcher.find()) {
            throw new IllegalStateException("start this with " + TRACKING);
        }
        System.gc();
        long heap = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getCollectionUsage() != null)
                .mapToLong(pool -> pool.getCollectionUsage().getUsed())
                .sum();
        exchange(peer, 1);
        return heap + Long.parseLong(matcher.group(1));
    }
}
