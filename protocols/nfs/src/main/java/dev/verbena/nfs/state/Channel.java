package dev.verbena.nfs.state;

import dev.verbena.nfs.rpc.Rpc;

/** What a session's requests and replies keep to (18.36.3). The sizes are of whole RPC messages. */
public record Channel(int maxRequest, int maxReply, int maxCachedReply, int maxOperations, int slots) {
    /** The rest of a buffer is for the one operation that runs over it. */
    private static final int MAX_MESSAGE = Rpc.MAX_DATA + 2048;

    public static final Channel LARGEST = new Channel(MAX_MESSAGE, MAX_MESSAGE, 2048, 32, 32);

    /** A SEQUENCE alone, with the shortest RPC header. */
    private static final int LEAST_REQUEST = 88;

    private static final int LEAST_REPLY = 80;

    boolean isUsable() {
        return maxRequest >= LEAST_REQUEST && maxReply >= LEAST_REPLY && maxOperations > 0 && slots > 0;
    }

    /** Returns as much of this as the server grants. */
    Channel granted(int mostSlots) {
        return new Channel(
                Math.min(maxRequest, LARGEST.maxRequest),
                Math.min(maxReply, LARGEST.maxReply),
                Math.min(maxCachedReply, LARGEST.maxCachedReply),
                Math.min(maxOperations, LARGEST.maxOperations),
                Math.min(slots, Math.min(mostSlots, LARGEST.slots)));
    }
}
