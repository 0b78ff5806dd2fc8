package dev.verbena.nfs.rdma;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.RemoteRegion;
import dev.verbena.nfs.Words;
import dev.verbena.nfs.rpc.RpcMessage;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

/** However a client cuts its chunks, the bytes that arrive are the message. */
class ChunkPropertiesTest {
    /** The peer's memory, which segments name by offset. */
    private final byte[] memory = new byte[1 << 16];

    private int used;

    private Chunk chunk(byte[] contents, SplittableRandom random) {
        List<RemoteRegion> segments = new ArrayList<>();
        for (int at = 0; at < contents.length; ) {
            int length = segments.size() == 7 ? contents.length - at : random.nextInt(contents.length - at + 1);
            System.arraycopy(contents, at, memory, used, length);
            segments.add(new RemoteRegion(used, length, 1));
            used += length + 5;
            at += length;
        }
        return new Chunk(segments);
    }

    private byte[] contentsOf(Chunk chunk) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        chunk.segments().forEach(segment -> out.write(memory, (int) segment.address(), (int) segment.length()));
        return out.toByteArray();
    }

    private static byte[] bytes(int length, SplittableRandom random) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    private static RpcRdmaHeader throughTheWire(RpcRdmaHeader header) {
        XdrWriter out = new XdrWriter(InlineThresholds.INLINE);
        header.encode(out);
        assertThat(out.position()).isEqualTo(header.size());
        return RpcRdmaHeader.decode(new XdrReader(out.written()));
    }

    @Property(seed = "1", tries = 300)
    void aCallIsPutTogetherAgain(@ForAll long seed, @ForAll boolean inline) {
        SplittableRandom random = new SplittableRandom(seed);
        used = 0;
        Words whole = Words.of(1);
        Words reduced = Words.of(1);
        List<RpcRdmaHeader.ReadSegment> reads = new ArrayList<>();
        for (int items = random.nextInt(4); items > 0; items--) {
            byte[] item = bytes(1 + random.nextInt(3000), random);
            long position = whole.length() + 4L;
            chunk(item, random)
                    .segments()
                    .forEach(segment -> reads.add(new RpcRdmaHeader.ReadSegment(position, segment)));
            Words after = new Words(bytes(4 * random.nextInt(3), random));
            whole = Words.of(whole, item, after);
            reduced = Words.of(reduced, item.length, after);
        }
        if (!inline) {
            chunk(reduced.rest(), random)
                    .segments()
                    .forEach(segment -> reads.add(new RpcRdmaHeader.ReadSegment(0, segment)));
        }

        CallReassembly call = new CallReassembly(
                throughTheWire(new RpcRdmaHeader(1, 1, inline, reads, List.of(), null)),
                MemorySegment.ofArray(inline ? reduced.rest() : new byte[0]));
        byte[] buffer = bytes(call.length(), random);
        call.prepare(MemorySegment.ofArray(buffer));
        call.reads.forEach(
                read -> System.arraycopy(memory, (int) read.remote().address(), buffer, (int) read.local(), (int)
                        read.remote().length()));
        assertThat(buffer).isEqualTo(whole.rest());
    }

    @Property(seed = "2", tries = 300)
    void aReplyIsTakenApart(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        used = 0;
        XdrWriter reply = new XdrWriter(1 << 15).putInt(1);
        Words reduced = Words.of(1);
        List<Chunk> offered = new ArrayList<>();
        List<byte[]> placed = new ArrayList<>();
        int chunks = random.nextInt(4);
        for (int index = 0; index < 3; index++) {
            byte[] item = bytes(random.nextInt(2000), random);
            reply.putPlaceable(item);
            reply.putInt(index);
            if (index < chunks) {
                offered.add(chunk(new byte[item.length + 1 + random.nextInt(9)], random));
                placed.add(item);
            }
            reduced = Words.of(reduced, index < chunks ? Words.of(item.length) : Words.of((Object) item), index);
        }
        RpcRdmaHeader call =
                new RpcRdmaHeader(1, 1, true, List.of(), offered, chunk(new byte[reduced.length()], random));

        ReplyPlacement placement =
                new ReplyPlacement(call, new RpcMessage(reply.written(), reply.placeable(), null), 1, 1024);
        placement.writes.forEach(write -> System.arraycopy(
                reply.toBytes(),
                (int) write.local(),
                memory,
                (int) write.remote().address(),
                (int) write.remote().length()));
        XdrWriter sent = new XdrWriter(1024);
        placement.encode(sent);
        XdrReader in = new XdrReader(sent.written());
        RpcRdmaHeader header = RpcRdmaHeader.decode(in);
        assertThat(header.writeList().stream().map(this::contentsOf)).containsExactlyElementsOf(placed);
        assertThat(header.inline() ? in.rest().toArray(JAVA_BYTE) : contentsOf(header.replyChunk()))
                .isEqualTo(reduced.rest());
    }
}
