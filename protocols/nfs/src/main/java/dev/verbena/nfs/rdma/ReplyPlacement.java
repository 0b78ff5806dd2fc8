package dev.verbena.nfs.rdma;

import dev.verbena.nfs.rpc.RpcMessage;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** Where the bytes of a reply go: to Write chunks, and the rest inline or to the Reply chunk (RFC 8166, 3.4.6 and 4.3.3). */
final class ReplyPlacement {
    final List<Chunk.Transfer> writes = new ArrayList<>(0);
    final RpcRdmaHeader header;

    private final List<XdrWriter.Range> rest = new ArrayList<>(2);
    private final RpcMessage reply;

    /**
     * Makes the plan.
     *
     * @throws XdrException if the call's chunks are too short for the reply
     */
    ReplyPlacement(RpcRdmaHeader call, RpcMessage reply, int credits, int threshold) {
        this.reply = reply;
        List<Chunk> used = placeItems(call.writeList());
        long restLength = rest.stream().mapToLong(XdrWriter.Range::length).sum();
        Chunk offered = call.replyChunk();
        RpcRdmaHeader inline = new RpcRdmaHeader(
                call.xid(), credits, true, List.of(), used, offered == null ? null : offered.filledWith(0));
        if (inline.size() + restLength <= threshold) {
            header = inline;
            return;
        }
        if (offered == null || offered.length() < restLength || inline.size() > threshold) {
            throw new XdrException("a reply of " + restLength + " bytes fits neither inline nor a Reply chunk");
        }
        long filled = 0;
        for (XdrWriter.Range range : rest) {
            offered.map(filled, range.length(), range.offset(), writes);
            filled += range.length();
        }
        header = new RpcRdmaHeader(call.xid(), credits, false, List.of(), used, offered.filledWith(filled));
    }

    private List<Chunk> placeItems(List<Chunk> chunks) {
        List<Chunk> used = new ArrayList<>(chunks.size());
        Iterator<XdrWriter.Range> items = reply.placeable.iterator();
        int restFrom = 0;
        for (Chunk chunk : chunks) {
            XdrWriter.Range item = items.hasNext() ? items.next() : null;
            // A chunk without segments asks for its item inline (4.3.2.3).
            if (item == null || chunk.segments().isEmpty()) {
                used.add(chunk.filledWith(0));
                continue;
            }
            XdrException.require(item.length() <= chunk.length(), "a Write chunk is too short");
            chunk.map(0, item.length(), item.offset(), writes);
            used.add(chunk.filledWith(item.length()));
            rest.add(new XdrWriter.Range(restFrom, item.offset() - restFrom));
            restFrom = item.offset() + (int) XdrReader.padded(item.length());
        }
        rest.add(new XdrWriter.Range(restFrom, reply.length() - restFrom));
        return used;
    }

    /** Writes what the Send carries. */
    void encode(XdrWriter out) {
        header.encode(out);
        if (header.inline()) {
            rest.forEach(range -> out.putFixed(reply.bytes.asSlice(range.offset(), range.length())));
        }
    }
}
