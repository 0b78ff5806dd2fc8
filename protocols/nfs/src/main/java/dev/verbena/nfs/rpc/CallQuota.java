package dev.verbena.nfs.rpc;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.Map;

/**
 * Limits how many calls of each connection run or hold a buffer. A connection may always have one. Beyond that it gets half of what
 * the others leave, so that a few clients which are slow to take their replies cannot use up the buffers. Thread-safe.
 */
public final class CallQuota {
    private static final int SHARED = 32;

    private final Map<RpcServerTransport, Integer> active = new HashMap<>();
    private int total;

    /** After a refusal, the peer asks again when one of its own calls ends. */
    public synchronized boolean tryBegin(RpcServerTransport peer) {
        int own = active.getOrDefault(peer, 0);
        if (own >= Math.max(1, (SHARED - (total - own)) / 2)) {
            return false;
        }
        active.put(peer, own + 1);
        total++;
        return true;
    }

    public synchronized void end(RpcServerTransport peer) {
        if (!isIdle(peer)) {
            active.computeIfPresent(peer, (_, own) -> own == 1 ? null : own - 1);
            total--;
        }
    }

    public synchronized boolean isIdle(RpcServerTransport peer) {
        return !active.containsKey(peer);
    }

    synchronized void endAll(RpcServerTransport peer) {
        total -= requireNonNullElse(active.remove(peer), 0);
    }
}
