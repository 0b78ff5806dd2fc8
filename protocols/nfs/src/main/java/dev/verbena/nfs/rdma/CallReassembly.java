package dev.verbena.nfs.rdma;

import dev.verbena.RemoteRegion;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** How a call is put together from its inline bytes and its Read chunks (RFC 8166, 3.4.5 and 3.5.3). */
final class CallReassembly {
    final List<Chunk.Transfer> reads = new ArrayList<>();

    private final List<Copy> copies = new ArrayList<>();
    private final List<Integer> paddedFrom = new ArrayList<>();
    final RpcRdmaHeader header;
    final MemorySegment inline;

    /** The Position Zero chunk, which stands in for the inline bytes. */
    private final @Nullable Chunk whole;

    private long consumed;
    private long length;

    /**
     * Makes the plan.
     *
     * @throws XdrException if the chunks do not fit together
     */
    CallReassembly(RpcRdmaHeader header, MemorySegment inline) {
        this.header = header;
        this.inline = inline;
        TreeMap<Long, List<RemoteRegion>> chunks = new TreeMap<>();
        header.readList()
                .forEach(read -> chunks.computeIfAbsent(read.position(), _ -> new ArrayList<>())
                        .add(read.segment()));
        List<RemoteRegion> atZero = chunks.remove(0L);
        XdrException.require(
                header.inline() == (atZero == null), "a call is either inline or in a Position Zero chunk");
        whole = atZero == null ? null : new Chunk(atZero);
        long reduced = whole == null ? inline.byteSize() : whole.length();
        chunks.forEach((position, segments) -> {
            XdrException.require(position % Integer.BYTES == 0, "a Read chunk's position is not aligned");
            XdrException.require(position >= length, "Read chunks overlap");
            XdrException.require(position - length <= reduced - consumed, "a Read chunk lies beyond the call");
            consume(position - length);
            insert(new Chunk(segments));
        });
        consume(reduced - consumed);
    }

    private void consume(long bytes) {
        if (whole == null) {
            copies.add(new Copy(consumed, length, bytes));
        } else {
            whole.map(consumed, bytes, length, reads);
        }
        consumed += bytes;
        grow(bytes);
    }

    private void insert(Chunk chunk) {
        chunk.map(0, chunk.length(), length, reads);
        paddedFrom.add((int) (length + chunk.length()));
        grow(XdrReader.padded(chunk.length()));
    }

    private void grow(long bytes) {
        length += bytes;
        XdrException.require(length <= Rpc.MAX_MESSAGE, "the call is too long");
    }

    int length() {
        return (int) length;
    }

    /** Puts all but the bytes of the Reads in their places. */
    void prepare(MemorySegment buffer) {
        copies.forEach(copy -> MemorySegment.copy(inline, copy.from, buffer, copy.to, copy.length));
        paddedFrom.forEach(at -> buffer.asSlice(at, -at & 3).fill((byte) 0));
    }

    private record Copy(long from, long to, long length) {}
}
