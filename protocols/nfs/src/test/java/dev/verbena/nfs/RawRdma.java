package dev.verbena.nfs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Access;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Grant;
import dev.verbena.Region;
import dev.verbena.common.Closer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.Arrays;

/** Sends any bytes as RPC-over-RDMA messages. */
public final class RawRdma implements AutoCloseable {
    /** RFC 8797: 4 KiB each way, and remote invalidation. */
    public static final byte[] LIKE_LINUX = Words.of(0xF6AB0E18, 0x0101_0303).rest();

    final Connection connection;
    private final Closer closer = new Closer();

    public RawRdma(Device device, InetSocketAddress server, byte[] privateData) throws IOException {
        connection = device.connect(
                server,
                ConnectionOptions.defaults()
                        .withReceives(64, 4096)
                        .raw()
                        .withParameters(ConnectParameters.defaults().withPrivateData(privateData)));
    }

    public Segment segment(int length) throws IOException {
        return segment(new byte[length]);
    }

    public Segment segment(byte[] contents) throws IOException {
        Region region = closer.add(connection.allocate(contents.length));
        region.segment().copyFrom(MemorySegment.ofArray(contents));
        return new Segment(region, connection.share(region, Access.REMOTE_READ, Access.REMOTE_WRITE));
    }

    public void send(Object... items) throws IOException {
        connection.send(MemorySegment.ofArray(Words.of(items).rest()));
    }

    public Words exchange(Object... items) throws IOException {
        send(items);
        byte[] reply = new byte[4096];
        return new Words(Arrays.copyOf(reply, (int) connection.receive(MemorySegment.ofArray(reply))));
    }

    @Override
    public void close() {
        connection.close();
        closer.close();
    }

    public record Segment(Region region, Grant grant) {
        public Words whole() {
            return filled((int) region.length());
        }

        public Words filled(int length) {
            return Words.of(grant.remote().key(), length, grant.remote().address());
        }

        public Words contents() {
            return new Words(region.segment().toArray(JAVA_BYTE));
        }
    }
}
