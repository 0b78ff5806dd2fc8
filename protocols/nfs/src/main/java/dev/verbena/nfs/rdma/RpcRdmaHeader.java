package dev.verbena.nfs.rdma;

import dev.verbena.RemoteRegion;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The transport header of a message that carries an RPC (RFC 8166, 4.2 and 4.3).
 *
 * @param inline whether the RPC message follows, as in RDMA_MSG, or is in a chunk
 */
record RpcRdmaHeader(
        int xid,
        int credits,
        boolean inline,
        List<ReadSegment> readList,
        List<Chunk> writeList,
        @Nullable Chunk replyChunk) {
    static final int VERSION = 1;
    static final int MIN_BYTES = 28;
    static final int RDMA_ERROR = 4;
    static final int ERR_VERS = 1;
    static final int ERR_CHUNK = 2;

    /** In all chunks together. Linux uses up to 16 in each of two. */
    static final int MAX_SEGMENTS = 64;

    static final int MAX_WRITE_CHUNKS = 16;

    private static final int RDMA_MSG = 0;
    private static final int RDMA_NOMSG = 1;
    private static final int SEGMENT_BYTES = 16;

    /** Reads the header of a message whose version is known to be right. */
    static RpcRdmaHeader decode(XdrReader in) {
        int xid = in.getInt();
        in.getInt();
        int credits = in.getInt();
        boolean inline = in.getAtMost(RDMA_NOMSG) == RDMA_MSG;
        List<ReadSegment> readList = new ArrayList<>(0);
        while (in.getBoolean()) {
            XdrException.require(readList.size() < MAX_SEGMENTS, "the Read list is too long");
            readList.add(new ReadSegment(in.getUnsigned(), decodeSegment(in)));
        }
        int segmentsLeft = MAX_SEGMENTS - readList.size();
        List<Chunk> writeList = new ArrayList<>(0);
        while (in.getBoolean()) {
            XdrException.require(writeList.size() < MAX_WRITE_CHUNKS, "the Write list is too long");
            writeList.add(decodeChunk(in, segmentsLeft));
            segmentsLeft -= writeList.getLast().segments().size();
        }
        return new RpcRdmaHeader(
                xid, credits, inline, readList, writeList, in.getBoolean() ? decodeChunk(in, segmentsLeft) : null);
    }

    private static Chunk decodeChunk(XdrReader in, int maxSegments) {
        RemoteRegion[] segments = new RemoteRegion[in.getAtMost(maxSegments)];
        Arrays.setAll(segments, _ -> decodeSegment(in));
        return new Chunk(List.of(segments));
    }

    private static RemoteRegion decodeSegment(XdrReader in) {
        int key = in.getInt();
        long length = in.getUnsigned();
        return new RemoteRegion(in.getLong(), length, key);
    }

    void encode(XdrWriter out) {
        out.putInt(xid).putInt(VERSION).putInt(credits).putInt(inline ? RDMA_MSG : RDMA_NOMSG);
        readList.forEach(read -> encodeSegment(out.putBoolean(true).putInt((int) read.position), read.segment));
        out.putBoolean(false);
        writeList.forEach(chunk -> encodeChunk(out.putBoolean(true), chunk));
        out.putBoolean(false).putBoolean(replyChunk != null);
        if (replyChunk != null) {
            encodeChunk(out, replyChunk);
        }
    }

    private static void encodeChunk(XdrWriter out, Chunk chunk) {
        out.putInt(chunk.segments().size());
        chunk.segments().forEach(segment -> encodeSegment(out, segment));
    }

    private static void encodeSegment(XdrWriter out, RemoteRegion segment) {
        out.putInt(segment.key()).putInt((int) segment.length()).putLong(segment.address());
    }

    /** Returns the length of the encoding. */
    int size() {
        int size = MIN_BYTES + readList.size() * (2 * Integer.BYTES + SEGMENT_BYTES);
        for (Chunk chunk : writeList) {
            size += 2 * Integer.BYTES + chunk.segments().size() * SEGMENT_BYTES;
        }
        return replyChunk == null
                ? size
                : size + Integer.BYTES + replyChunk.segments().size() * SEGMENT_BYTES;
    }

    /** Returns a key that belongs to this call alone. Linux's lasting segment for padding never comes first. */
    Optional<RemoteRegion> firstSegment() {
        return Stream.concat(
                        readList.stream().map(ReadSegment::segment),
                        Stream.concat(writeList.stream(), Stream.ofNullable(replyChunk))
                                .flatMap(chunk -> chunk.segments().stream()))
                .findFirst()
                .filter(segment -> segment.length() > 0);
    }

    /** A segment of the Read list, and the place of its chunk in the RPC message. */
    record ReadSegment(long position, RemoteRegion segment) {}
}
