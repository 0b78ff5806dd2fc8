package dev.verbena.iwarp.wire;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.TcpEndpoint;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;

/**
 * The far end of a device's TCP connection, which says exactly what a test tells it to. It reads only when asked, and
 * never lets the clock move: what it expects must come at once.
 */
final class ScriptedPeer {
    /** The longest segment that may be sent (RFC 5044, 3). */
    static final int MAX_SEGMENT = 64768;

    final TcpEndpoint stream;

    private final SimulatedWorld world;
    private boolean crc;

    ScriptedPeer(SimulatedWorld world, TcpEndpoint stream) {
        this.world = world;
        this.stream = stream;
    }

    void useCrc(boolean use) {
        crc = use;
    }

    /** Sends bytes, and lets the device deal with them. */
    void send(byte[] bytes) throws IOException {
        ByteBuffer source = ByteBuffer.wrap(bytes);
        while (source.hasRemaining()) {
            assertThat(world.runUntil(stream::isWritable, Duration.ZERO))
                    .as("the device goes on reading")
                    .isTrue();
            stream.write(source);
        }
        world.settle();
    }

    /** Sends bytes to a device that need not listen to the end. */
    void offer(byte[] bytes) {
        try {
            send(bytes);
        } catch (IOException gone) {
            world.settle();
        }
    }

    /** Sends a FIN, unless the device has reset the connection. */
    void hangUp() {
        try {
            stream.shutdownOutput();
        } catch (IOException gone) {
            stream.close();
        }
    }

    void send(Segment... segments) throws IOException {
        send(framed(segments));
    }

    byte[] framed(Segment... segments) {
        return Bytes.concat(Arrays.stream(segments).map(one -> one.framed(crc)).toArray(byte[][]::new));
    }

    byte[] read(int length) throws IOException {
        byte[] bytes = new byte[length];
        ByteBuffer target = ByteBuffer.wrap(bytes);
        while (target.hasRemaining()) {
            if (!hasMore() || stream.read(target) < 0) {
                throw new AssertionError("the device sent only " + target.position() + " of " + length + " bytes: "
                        + Bytes.hex(Arrays.copyOf(bytes, Math.min(80, target.position()))));
            }
        }
        return bytes;
    }

    /** Returns whether there is something to read, if only the end. */
    boolean hasMore() {
        return world.runUntil(stream::isReadable, Duration.ZERO);
    }

    void expect(byte[] bytes) throws IOException {
        assertThat(Bytes.hex(read(bytes.length))).isEqualTo(Bytes.hex(bytes));
    }

    Mpa nextFrame(String key) throws IOException {
        expect(key.getBytes(US_ASCII));
        ByteBuffer header = ByteBuffer.wrap(read(4));
        return new Mpa(header.getChar(0), Bytes.hex(read(header.getChar(2))));
    }

    /** Reads an FPDU, and checks its length, pad and CRC. */
    Segment next() throws IOException {
        byte[] start = read(2);
        int length = ByteBuffer.wrap(start).getChar();
        assertThat(length).isBetween(14, MAX_SEGMENT);
        byte[] rest = read(Segment.framedLength(length) - 2);
        Segment segment = new Segment(Arrays.copyOf(rest, length));
        assertThat(Bytes.concat(start, rest)).as("pad and CRC").isEqualTo(segment.framed(crc));
        return segment;
    }

    /** Reads the segments of one message, and checks that they follow on from each other. */
    byte[] nextMessage(int opcode, long firstOffset) throws IOException {
        ByteArrayOutputStream message = new ByteArrayOutputStream();
        Segment first = next();
        for (Segment segment = first; ; segment = next()) {
            assertThat(segment.opcode()).isEqualTo(opcode);
            assertThat(segment.key()).isEqualTo(first.key());
            assertThat(segment.offset()).isEqualTo(firstOffset + message.size());
            message.writeBytes(segment.payload());
            if (segment.isLast()) {
                return message.toByteArray();
            }
            assertThat(segment.payload()).as("a segment before the last").isNotEmpty();
        }
    }

    /** Reads a Terminate, which must be the last thing that the device says. */
    Terminate nextTerminate() throws IOException {
        Terminate terminate = Terminate.parse(next());
        expectEnd();
        return terminate;
    }

    /** Reads until the device has no more to say for now, or has gone. */
    byte[] drain() {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] chunk = new byte[4096];
        for (int count; hasMore() && (count = readOrEnd(ByteBuffer.wrap(chunk))) > 0; ) {
            all.write(chunk, 0, count);
        }
        return all.toByteArray();
    }

    void expectSilence() {
        assertThat(Bytes.hex(drain())).as("what the device sent").isEmpty();
        assertThat(hasMore()).as("the device ended the connection").isFalse();
    }

    /** Expects a FIN or a reset, and nothing before it. */
    void expectEnd() {
        assertThat(Bytes.hex(drain())).as("what the device sent").isEmpty();
        assertThat(hasMore()).as("the device ended the connection").isTrue();
    }

    private int readOrEnd(ByteBuffer target) {
        try {
            return stream.read(target);
        } catch (IOException reset) {
            return -1;
        }
    }
}
