package dev.verbena.nfs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** The client against an RDMA server that sends no private data, takes only small chunks, and grants one credit. */
class OtherRdmaServersTest extends Served {
    private static final int ERR_VERS = 1;
    private static final int ERR_CHUNK = 2;

    /** Up to the count of a READ's data: the RPC header, the status, attributes, count, end of file and length. */
    private static final int READ_HEAD = 24 + 4 + 88 + 12;

    private final AtomicInteger refusals = new AtomicInteger();
    private volatile int largestChunk = 8192;
    private volatile boolean speaksVersionOne = true;

    private NfsClient mountOther() throws IOException {
        // A client that sends more than the default threshold of 1 KiB breaks the connection.
        Listener listener = own(testbed.server()
                .listen(
                        new InetSocketAddress(testbed.serverAddress(), 0),
                        ConnectionOptions.defaults().withReceives(2, 1024).raw()));
        var _ = testbed.start("server", () -> {
            try (Connection connection = listener.accept();
                    Region buffer = connection.allocate(MIB)) {
                for (byte[] call = new byte[1024]; ; ) {
                    long length = connection.receive(MemorySegment.ofArray(call));
                    if (length < 0) {
                        return true;
                    }
                    Words reply = answer(new Words(Arrays.copyOf(call, (int) length)), connection, buffer);
                    connection.send(MemorySegment.ofArray(reply.rest()));
                }
            } catch (RdmaException clientIsGone) {
                return true;
            }
        });
        return own(NfsClient.mount(
                testbed.client(),
                listener.localAddress(),
                "/",
                clientOptions().withMountPort(server.mountAddress().getPort())));
    }

    /** The client puts at most one segment in a call's chunks, apart from long calls. */
    private Words answer(Words call, Connection connection, Region buffer) throws IOException {
        Words start = Words.of(call.word(), 1, 1);
        call.skip(12);
        RemoteRegion read = call.flag() ? segment(call.skip(4), true) : null;
        RemoteRegion write = call.flag() ? segment(call.skip(4), true) : null;
        RemoteRegion whole = call.flag() ? segment(call.skip(4), false) : null;
        RemoteRegion chunk = read != null ? read : write != null ? write : whole;
        if (!speaksVersionOne) {
            return Words.of(start, 4, ERR_VERS, 2, 2);
        }
        if (chunk != null && chunk.length() > largestChunk) {
            refusals.incrementAndGet();
            return Words.of(start, 4, ERR_CHUNK);
        }
        if (read != null) {
            connection.read(read, 0, buffer, 0, read.length());
            call = Words.of(
                    call,
                    new Words(buffer.segment()
                            .asSlice(0, (read.length() + 3) & ~3)
                            .toArray(JAVA_BYTE)));
        }
        Words reply = raw.exchange(call);
        if (write != null) {
            Words head = new Words(reply.take(READ_HEAD - 4));
            byte[] data = reply.opaque();
            return Words.of(start, 0, 0, 1, place(data, write, connection, buffer), 0, 0, head, data.length);
        }
        return whole != null
                ? Words.of(start, 1, 0, 0, 1, place(reply.rest(), whole, connection, buffer))
                : Words.of(start, 0, 0, 0, 0, reply);
    }

    private static RemoteRegion segment(Words in, boolean endsList) {
        int key = in.word();
        int length = in.word();
        RemoteRegion segment = new RemoteRegion(in.hyper(), length, key);
        in.skip(endsList ? 4 : 0);
        return segment;
    }

    private static Words place(byte[] data, RemoteRegion target, Connection connection, Region buffer)
            throws IOException {
        buffer.segment().copyFrom(MemorySegment.ofArray(data));
        connection.write(buffer, 0, target, 0, data.length);
        return Words.of(1, target.key(), data.length, target.address());
    }

    @Test
    void transfersAndListingsShrinkUntilTheirChunksAreTaken() throws IOException {
        Path path = file("f", "");
        byte[] data = random(100_001);
        try (NfsClient nfs = mountOther()) {
            Node file = nfs.find("f");
            file.write(0, MemorySegment.ofArray(data));
            assertThat(path).hasBinaryContent(data);
            byte[] back = new byte[data.length];
            file.read(0, MemorySegment.ofArray(back));
            assertThat(back).isEqualTo(data);

            int refused = refusals.get();
            file.write(0, MemorySegment.ofArray(data));
            assertThat(refusals).as("the size is remembered").hasValue(refused);

            List<FileName> names = new ArrayList<>();
            nfs.list(nfs.root(), (name, _) -> names.add(name));
            assertThat(names).containsExactly(name("f"));
        }
    }

    @Test
    void aServerThatTakesNoChunkIsNotAskedForEver() throws IOException {
        largestChunk = 0;
        file("f", "");
        try (NfsClient nfs = mountOther()) {
            Node file = nfs.find("f");
            assertThatIOException()
                    .isThrownBy(() -> file.write(0, MemorySegment.ofArray(new byte[MIB])))
                    .withMessageContaining("refuses the call's chunks");
            assertThat(refusals).as("from 1 MiB down to 4 KiB").hasValue(9);
        }
    }

    @Test
    void aServerOfAnotherVersionIsNamed() {
        speaksVersionOne = false;
        assertThatIOException().isThrownBy(this::mountOther).withMessageContainingAll("version 1", "use TCP");
    }
}
