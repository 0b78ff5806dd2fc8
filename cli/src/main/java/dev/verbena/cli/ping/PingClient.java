package dev.verbena.cli.ping;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;

/** The client's half of rping: offer a text to be Read, then a buffer for it to be Written to, and compare the two. */
final class PingClient {
    private static final int FIRST_CHARACTER = 'A';
    private static final int CHARACTERS = 'z' - 'A' + 1;
    private static final byte NOT_TEXT = -1;

    private final RdmaEndpoint endpoint;
    private final PingChannel channel;
    private final Region text;
    private final Region answer;
    private final RemoteRegion source;
    private final RemoteRegion sink;
    private final LatencyHistogram times = new LatencyHistogram(1);

    private PingClient(RdmaEndpoint endpoint, long size) throws RdmaException {
        this.endpoint = endpoint;
        channel = new PingChannel(endpoint);
        text = endpoint.allocate(size);
        answer = endpoint.allocate(size);
        source = endpoint.share(text, Access.REMOTE_READ);
        sink = endpoint.share(answer, Access.REMOTE_WRITE);
    }

    /** Pings {@code count} times, or until the thread is interrupted, and returns how long each took. */
    static LatencyHistogram run(Device device, InetSocketAddress server, long size, long count) throws IOException {
        try (RdmaEndpoint endpoint = PingChannel.newLink(device)) {
            PingClient client = new PingClient(endpoint, size);
            device.connectionManager().connect(endpoint.queuePair, server, PingChannel.PARAMETERS);
            client.repeat(count);
            return client.times;
        }
    }

    private void repeat(long count) throws IOException {
        try {
            while (times.count() < count) {
                ping(times.count());
            }
        } catch (RdmaException e) {
            if (e.reason() == Reason.INTERRUPTED && times.count() > 0) {
                return;
            }
            if (times.count() > 0 || e.reason() == Reason.INTERRUPTED || e.reason() == Reason.TIMED_OUT) {
                throw e;
            }
            // The protocol has no way to refuse a size but to hang up.
            throw new IOException(
                    e.getMessage() + ", and that it takes pings of " + text.length()
                            + " bytes (its --size, or rping's -S)",
                    e);
        }
    }

    private void ping(long round) throws IOException {
        writeText(text.segment(), round);
        answer.segment().fill(NOT_TEXT);
        long start = System.nanoTime();
        channel.advertise(source);
        channel.receive();
        channel.advertise(sink);
        channel.receive();
        long nanos = System.nanoTime() - start;
        long wrong = text.segment().mismatch(answer.segment());
        if (wrong >= 0) {
            throw new IOException("ping " + round + " came back from " + endpoint + " damaged at byte " + wrong
                    + "; suspect the server or the path to it");
        }
        times.record(nanos);
    }

    /** Writes a heading, then characters that start one later each round, then a NUL. */
    static void writeText(MemorySegment target, long round) {
        String heading = "rdma-ping-" + round + ": ";
        long last = target.byteSize() - 1;
        for (int at = 0; at < last; at++) {
            long character = at < heading.length()
                    ? heading.charAt(at)
                    : FIRST_CHARACTER + (round + at - heading.length()) % CHARACTERS;
            target.set(JAVA_BYTE, at, (byte) character);
        }
        target.set(JAVA_BYTE, last, (byte) 0);
    }
}
