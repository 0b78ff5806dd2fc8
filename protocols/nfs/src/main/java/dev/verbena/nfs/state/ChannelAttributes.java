package dev.verbena.nfs.state;

import dev.verbena.nfs.rpc.Rpc;

/** The limits on a session's requests and replies, {@code channel_attrs4} (18.36.3). The sizes are of whole RPC messages. */
public record ChannelAttributes(int maxRequest, int maxReply, int maxCachedReply, int maxOperations, int slots) {
    /** The rest of a buffer is for the one operation that runs over it. */
    private static final int MAX_MESSAGE = Rpc.MAX_DATA + 2048;

    public static final ChannelAttributes LARGEST = new ChannelAttributes(MAX_MESSAGE, MAX_MESSAGE, 2048, 32, 32);

    /** A SEQUENCE alone, with the shortest RPC header. */
    private static final int LEAST_REQUEST = 88;

    private static final int LEAST_REPLY = 80;

    boolean isUsable() {
        return maxRequest >= LEAST_REQUEST && maxReply >= LEAST_REPLY && maxOperations > 0 && slots > 0;
    }

    /** Returns as much of this as the server grants. */
    ChannelAttributes granted(int mostSlots) {
        return new ChannelAttributes(
                Math.min(maxRequest, LARGEST.maxRequest),
                Math.min(maxReply, LARGEST.maxReply),
                Math.min(maxCachedReply, LARGEST.maxCachedReply),
                Math.min(maxOperations, LARGEST.maxOperations),
                Math.min(slots, Math.min(mostSlots, LARGEST.slots)));
    }
}
