package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.ByteBuffer;

/** A peer that writes and reads SDP's bytes itself, with none of the code under test. */
final class RawPeer implements AutoCloseable {
    static final ConnectionOptions RAW = ConnectionOptions.defaults().raw().withReceives(64, 70_000);

    final Connection connection;
    int sent;
    int received;
    int buffers = 32;

    RawPeer(Device device, SocketAddress server, ByteBuffer hello) throws IOException {
        byte[] bytes = MemorySegment.ofBuffer(hello).toArray(ValueLayout.JAVA_BYTE);
        connection = device.connect(
                (InetSocketAddress) server,
                RAW.withParameters(ConnectParameters.defaults().withPrivateData(bytes)));
    }

    /** 32 buffers of 32,784 bytes. */
    static ByteBuffer hello() {
        return ByteBuffer.allocate(92)
                .putInt(0, 32)
                .putInt(4, 92)
                .putInt(16, 0x22400001)
                .putInt(20, 32_784)
                .putInt(24, 32_784);
    }

    ByteBuffer message(int kind, int bodyLength) {
        return ByteBuffer.allocate(16 + bodyLength)
                .putInt(kind << 24 | buffers)
                .putInt(16 + bodyLength)
                .putInt(++sent)
                .putInt(received);
    }

    void send(ByteBuffer message) throws IOException {
        connection.send(MemorySegment.ofBuffer(message.clear()));
    }

    /** Skips updates, and returns the body of the next message. */
    ByteBuffer expect(int kind) throws IOException {
        while (true) {
            ByteBuffer message = ByteBuffer.allocate(70_000);
            message.limit((int) connection.receive(MemorySegment.ofBuffer(message)));
            assertThat(message.getInt(4)).isEqualTo(message.limit());
            assertThat(message.getInt(8)).isEqualTo(++received);
            if (message.get(0) != -1 || message.limit() > 16) {
                assertThat(Byte.toUnsignedInt(message.get(0))).isEqualTo(kind);
                return message.position(16).slice();
            }
        }
    }

    /** Skips messages until one acknowledges all that was sent. */
    void awaitAcknowledgement() throws IOException {
        ByteBuffer message = ByteBuffer.allocate(70_000);
        do {
            connection.receive(MemorySegment.ofBuffer(message));
            received++;
        } while (message.getInt(12) != sent);
    }

    @Override
    public void close() {
        connection.abort();
    }
}
