package dev.verbena.benchmarks;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Map;
import org.HdrHistogram.Histogram;

/**
 * What Java gets from TCP with no protocol on top: a non-blocking socket, a direct buffer and a busy loop.
 *
 * <p>Arguments: {@code latency|bulk SIZE SECONDS [PORT]}. The end without a port listens, measures and reports. The
 * other end goes on until the connection closes.
 */
final class SocketBaseline {
    private static final int WARM_UP_SECONDS = 1;

    private final SocketChannel socket;
    private final ByteBuffer buffer;

    private SocketBaseline(SocketChannel socket, int size) throws IOException {
        this.socket = socket;
        socket.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
        buffer = ByteBuffer.allocateDirect(size);
    }

    static void main(String[] args) throws IOException {
        boolean latency = args[0].equals("latency");
        int size = Integer.parseInt(args[1]);
        int seconds = Integer.parseInt(args[2]);
        if (args.length > 3) {
            try (SocketChannel socket = SocketChannel.open(Loopback.at(Integer.parseInt(args[3])))) {
                new SocketBaseline(socket, size).follow(latency);
            }
            return;
        }
        try (ServerSocketChannel server = ServerSocketChannel.open().bind(Loopback.at(0))) {
            Loopback.announce((InetSocketAddress) server.getLocalAddress());
            try (SocketChannel socket = server.accept()) {
                SocketBaseline end = new SocketBaseline(socket, size);
                end.measure(latency, WARM_UP_SECONDS);
                Figures.print(Map.of("result", end.measure(latency, seconds)));
            }
        }
    }

    private double measure(boolean latency, int seconds) throws IOException {
        long nanos = SECONDS.toNanos(seconds);
        return latency ? medianHalfRoundTripMicros(nanos) : receivedMibPerSecond(nanos);
    }

    private double medianHalfRoundTripMicros(long nanos) throws IOException {
        Histogram roundTrips = new Histogram(3);
        long start = System.nanoTime();
        for (long before = start; before - start < nanos; ) {
            write();
            read();
            long after = System.nanoTime();
            roundTrips.recordValue(after - before);
            before = after;
        }
        return roundTrips.getValueAtPercentile(50) / 2e3;
    }

    private double receivedMibPerSecond(long nanos) throws IOException {
        long start = System.nanoTime();
        long bytes = 0;
        long elapsed;
        do {
            read();
            bytes += buffer.capacity();
            elapsed = System.nanoTime() - start;
        } while (elapsed < nanos);
        return bytes / (double) (1 << 20) / (elapsed / 1e9);
    }

    private void follow(boolean echo) throws IOException {
        while (true) {
            if (echo) {
                read();
            }
            write();
        }
    }

    private void write() throws IOException {
        buffer.clear();
        while (buffer.hasRemaining()) {
            socket.write(buffer);
        }
    }

    private void read() throws IOException {
        buffer.clear();
        while (buffer.hasRemaining()) {
            if (socket.read(buffer) < 0) {
                throw new EOFException("the other end has gone");
            }
        }
    }
}
