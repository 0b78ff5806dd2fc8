package dev.verbena.sdp.shm;

import dev.verbena.DeviceOptions;
import dev.verbena.common.Counters;
import dev.verbena.sdp.stream.ProcessExit;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SharedMemory;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** The sockets of a process that go through shared memory. Thread-safe. */
public final class RingStack {
    final Counters counters = new Counters("connections_made", "connections_accepted", "resets", "malformed");

    private final SelectorProvider jdk;
    private final Set<RingStream> streams = ConcurrentHashMap.newKeySet();

    /** {@code jdk} is the JDK's own provider. */
    public RingStack(SelectorProvider jdk) {
        this.jdk = jdk;
        ProcessExit.setFirstStep(() -> streams.forEach(RingStream::onProcessExit));
    }

    /** Returns whether a process with these options can and may bypass its device. A capture and faults need to see each byte. */
    public static boolean isWanted(DeviceOptions options) {
        Map<String, String> settings = options.settings();
        return settings.getOrDefault("shm", "true").strip().equalsIgnoreCase("true")
                && !settings.containsKey("pcap")
                && !settings.containsKey("faults")
                && options.provider().equals("iwarp")
                && Network.canShareMemory();
    }

    /** Connects to the port of a {@link RingListener} on this host. It blocks for the handshake, and for each step of that at most {@code stepMillis}. */
    public SocketStream connect(InetSocketAddress listener, int stepMillis) throws IOException {
        DoorbellThread.prepare(jdk);
        int millis = Math.min(stepMillis, RingHandshake.TIMEOUT_MILLIS);
        SocketChannel socket = jdk.openSocketChannel();
        try {
            socket.socket().connect(listener, millis);
            return open(socket, RingHandshake.take(socket, millis), true);
        } catch (IOException | RuntimeException | LinkageError e) {
            socket.close();
            throw e;
        }
    }

    /**
     * Listens on a free port of an address.
     *
     * @param hasRoom whether the backlog takes one more. A client that is turned away goes by TCP
     * @param onConnected takes over each connection, on any thread
     */
    public RingListener listen(
            InetAddress address, int backlog, BooleanSupplier hasRoom, Consumer<SocketStream> onConnected)
            throws IOException {
        return new RingListener(this, jdk, address, backlog, hasRoom, onConnected);
    }

    RingStream open(SocketChannel socket, SharedMemory memory, boolean connects) {
        RingStream stream = new RingStream(this, socket, memory, connects);
        streams.add(stream);
        counters.increment(connects ? "connections_made" : "connections_accepted");
        return stream;
    }

    synchronized void onClosed(RingStream stream, boolean wasReset) {
        streams.remove(stream);
        counters.add("bytes_sent", stream.bytesSent());
        counters.add("bytes_received", stream.bytesReceived());
        counters.add("resets", wasReset ? 1 : 0);
    }

    /** An open stream counts its own bytes, under a lock that it holds anyway. */
    public synchronized Map<String, Long> counters() {
        Map<String, Long> all = counters.snapshot();
        all.merge(
                "bytes_sent", streams.stream().mapToLong(RingStream::bytesSent).sum(), Long::sum);
        all.merge(
                "bytes_received",
                streams.stream().mapToLong(RingStream::bytesReceived).sum(),
                Long::sum);
        all.put(
                "connections_in_shared_memory",
                all.getOrDefault("connections_made", 0L) + all.getOrDefault("connections_accepted", 0L));
        all.put("connections_open", (long) streams.size());
        return all;
    }
}
