package dev.verbena.nfs.rpc;

import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.util.OptionalInt;

/**
 * The answer to a {@link RpcRequest}.
 *
 * @param placed how many bytes RDMA has put into the request's sink, or -1 if they are in the message
 */
public record RpcReply(XdrReader message, int placed) {
    /** What to check when a server turns a caller away. */
    public static final String ADMISSION_HINT =
            "it must admit this host with AUTH_SYS, and from any port (the export option"
                    + " 'insecure') unless you are root and a port below 1024 is free";

    /** Reads the header, and returns the results. */
    public XdrReader results() throws IOException {
        message.skip(2 * Integer.BYTES);
        if (message.getInt() != Rpc.ACCEPTED) {
            throw new ProtocolException(
                    message.getInt() == Rpc.AUTH_ERROR
                            ? "the server refuses this caller (RPC authentication error " + message.getUnsigned()
                                    + "); " + ADMISSION_HINT
                            : "the server does not speak RPC version 2");
        }
        message.getInt();
        message.getOpaque(Rpc.MAX_AUTH_BYTES);
        return switch (message.getInt()) {
            case Rpc.SUCCESS -> message;
            case Rpc.PROG_UNAVAIL -> throw unavailable("the server has another RPC program on this port");
            case Rpc.PROG_MISMATCH ->
                throw unavailable(
                        "the server speaks only versions " + message.getUnsigned() + " to " + message.getUnsigned());
            case Rpc.PROC_UNAVAIL -> throw unavailable("the server lacks this procedure");
            case Rpc.GARBAGE_ARGS -> throw new ProtocolException("the server cannot decode the call");
            default -> throw new ProtocolException("the server failed to run the call");
        };
    }

    private static CallRefusedException unavailable(String message) {
        return new CallRefusedException(CallRefusedException.Kind.UNAVAILABLE, message);
    }

    /** Reads the opaque that ends the results, sees that it is in the sink, and returns its length. */
    public int takeBulk(RpcRequest.Bulk sink) {
        // A server that returns the Write chunk unused has left the data in the message.
        if (placed <= 0) {
            byte[] data = message.getOpaque(sink.length());
            sink.bytes().copyFrom(MemorySegment.ofArray(data));
            return data.length;
        }
        // Some servers count the padding in.
        return message.getAtMost(placed);
    }

    /** Returns the transaction ID of a message, if it is a reply. */
    public static OptionalInt xidOf(MemorySegment message) {
        XdrReader in = new XdrReader(message);
        if (in.remaining() < 2 * Integer.BYTES) {
            return OptionalInt.empty();
        }
        int xid = in.getInt();
        return in.getInt() == Rpc.REPLY ? OptionalInt.of(xid) : OptionalInt.empty();
    }
}
