package dev.verbena.nfs.rpc;

import dev.verbena.BufferPool;
import dev.verbena.PooledBuffer;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.common.Admission;
import dev.verbena.common.AllowList;
import dev.verbena.common.Counters;
import dev.verbena.common.DiskThreadPool;
import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.NfsServerStatus;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What the transports share: who is admitted, the buffers, and the threads that run calls.
 *
 * <p>Thread-safe. The transports' threads admit connections and submit calls. A call that needs no waiting, such as a READ from the
 * page cache, runs there and then. A disk thread runs any other.
 */
public final class RpcServer implements AutoCloseable {
    /** Ends each message about a local user who is held back. */
    public static final String TRUST_ALL = "; to trust every local user, allow 127.0.0.1";

    private static final int DISK_THREADS = 32;
    private static final int CALL_BUFFERS = 32;

    /** Each disk thread holds one, and the others are on their way to peers. */
    private static final int REPLY_BUFFERS = 2 * DISK_THREADS;

    private static final Duration STALL_LIMIT_WHEN_SHORT = Duration.ofSeconds(5);

    private static final Duration PROBE_INTERVAL = Duration.ofSeconds(30);

    /** A full server closes a connection that has been idle for this long, to admit another. Linux closes its own after five minutes. */
    private static final Duration IDLE_LIMIT_WHEN_FULL = Duration.ofMinutes(6);

    public final CallQuota quota = new CallQuota();
    public final AllowList allowed;
    public final Counters counters;
    public final BufferPool callBuffers;
    public final LongSupplier clock;

    private final BufferPool replyBuffers;
    private final RpcDispatcher dispatcher;
    private final boolean servesLocals;
    private final int maxPeers;
    private final Set<RpcServerTransport> peers = ConcurrentHashMap.newKeySet();
    private final DiskThreadPool diskThreads = new DiskThreadPool("verbena-nfs-disk", DISK_THREADS);

    /** Connections that wait for a buffer to read a call into, oldest first. Its monitor also guards {@link #reservedBuffers}. */
    private final SequencedSet<RpcServerTransport> bufferWaiters = new LinkedHashSet<>();

    private final Map<RpcServerTransport, PooledBuffer> reservedBuffers = new HashMap<>();

    /** @param servesLocals whether the programs can keep another user of this machine to what that user could open */
    public RpcServer(
            ProtectionDomain domain, RpcDispatcher dispatcher, AllowList allowed, boolean servesLocals, int maxPeers)
            throws RdmaException {
        this.dispatcher = dispatcher;
        this.allowed = allowed;
        this.servesLocals = servesLocals;
        this.maxPeers = maxPeers;
        counters = dispatcher.counters();
        clock = domain.device()::nanoTime;
        callBuffers = new BufferPool(domain, Rpc.MAX_MESSAGE, CALL_BUFFERS, this::serveBufferWaiters);
        try {
            replyBuffers = new BufferPool(domain, Rpc.MAX_MESSAGE, REPLY_BUFFERS);
        } catch (RdmaException | RuntimeException e) {
            callBuffers.close();
            throw e;
        }
    }

    /** Returns a buffer to read a call into. If there is none, it returns null, and wakes the connection once one is reserved for it. */
    public @Nullable PooledBuffer pollCallBuffer(RpcServerTransport peer) {
        synchronized (bufferWaiters) {
            PooledBuffer buffer = reservedBuffers.remove(peer);
            if (buffer == null && (!bufferWaiters.isEmpty() || (buffer = callBuffers.poll()) == null)) {
                bufferWaiters.add(peer);
            }
            return buffer;
        }
    }

    /** Wakes one connection for each free buffer. Waking them all would cost the square of their number. */
    private void serveBufferWaiters() {
        synchronized (bufferWaiters) {
            for (PooledBuffer buffer; !bufferWaiters.isEmpty() && (buffer = callBuffers.poll()) != null; ) {
                RpcServerTransport peer = bufferWaiters.removeFirst();
                reservedBuffers.put(peer, buffer);
                peer.wakeUp();
            }
        }
    }

    /** Takes a new connection on, or logs and returns why not. */
    public @Nullable String admit(RpcServerTransport peer, Admission admission) {
        return admit(peer, admission, clock.getAsLong());
    }

    synchronized @Nullable String admit(RpcServerTransport peer, Admission admission, long now) {
        String refusal = switch (admission) {
            case Admission.Trusted _ -> null;
            case Admission.Refused _ -> "this host is not allowed";
            case Admission.UnknownOwner(String reason) ->
                "cannot tell which user of this machine it is, because " + reason + TRUST_ALL;
            case Admission.Local(LocalUser user) -> {
                peer.localUser = user;
                yield servesLocals
                        ? null
                        : user + " of this machine has no way to open this volume directly" + TRUST_ALL;
            }
        };
        if (refusal == null && peers.size() >= maxPeers && !closeLongestIdle(now)) {
            refusal = "the limit of " + maxPeers + " connections is reached";
        }
        if (refusal == null) {
            peers.add(peer);
            counters.increment("connections_accepted." + peer.transport);
            Log.event(PeerEvent.CONNECT, peer.identity, "connected " + peer);
        } else {
            refuse(peer, refusal);
        }
        return refusal;
    }

    /** Returns whether that has made room. An NFS client connects again at its next call, and keeps its opens and locks. */
    private boolean closeLongestIdle(long now) {
        Optional<RpcServerTransport> idle = peers.stream()
                .filter(peer -> peer.silence(now).compareTo(IDLE_LIMIT_WHEN_FULL) > 0 && quota.isIdle(peer))
                .max(Comparator.comparing(peer -> peer.silence(now)));
        idle.ifPresent(peer -> {
            Log.event(PeerEvent.DISCONNECT, peer.identity, "closed " + peer + ", which is idle, to admit another");
            peers.remove(peer);
            peer.drop();
        });
        return idle.isPresent();
    }

    public void refuse(RpcServerTransport peer, String why) {
        counters.increment("connections_refused");
        Log.event(PeerEvent.REFUSE, peer.identity, "refused " + peer + ": " + why);
    }

    /** Ends a connection for the peer's fault. */
    public void expel(RpcServerTransport peer, String why) {
        if (!peer.isDropped()) {
            counters.increment("connections_dropped");
            Log.event(PeerEvent.DROP, peer.identity, "dropped " + peer + ": " + why);
            peer.drop();
        }
    }

    public void onClosed(RpcServerTransport peer) {
        if (peers.remove(peer)) {
            Log.event(PeerEvent.DISCONNECT, peer.identity, "disconnected " + peer);
        }
        quota.endAll(peer);
        synchronized (bufferWaiters) {
            bufferWaiters.remove(peer);
            Optional.ofNullable(reservedBuffers.remove(peer)).ifPresent(PooledBuffer::close);
        }
    }

    public int connections() {
        return peers.size();
    }

    public List<NfsServerStatus.Connection> describeConnections() {
        long now = clock.getAsLong();
        return peers.stream()
                .sorted(Comparator.comparing(RpcServerTransport::toString))
                .map(peer -> new NfsServerStatus.Connection(peer.address, peer.transport, peer.silence(now)))
                .toList();
    }

    public int buffersInUse() {
        return callBuffers.inUse() + replyBuffers.inUse();
    }

    /**
     * Runs a call, or has a disk thread do so, and releases it. Does not block.
     *
     * @param copyUpTo the longest reply to copy to the heap, unless it has items to place
     * @param onReply takes the reply over, or null if there is none. It runs on the thread that ran the call
     */
    public void submit(RpcServerTransport peer, RpcMessage call, int copyUpTo, Consumer<@Nullable RpcMessage> onReply) {
        CallTimer timer = new CallTimer(counters);
        // The calls of a local user need a name service and further checks on the disk.
        PooledBuffer buffer = call.buffer() == null && peer.localUser == null ? replyBuffers.poll() : null;
        RpcMessage immediate = buffer == null ? null : run(timer, peer, call, copyUpTo, buffer, false);
        if (immediate != null) {
            onReply.accept(immediate);
            return;
        }
        diskThreads.execute(() -> {
            RpcMessage reply = null;
            try {
                // The client has sent it again elsewhere, and may have gone on to later calls.
                reply = peer.isDropped() ? null : run(timer, peer, call, copyUpTo, replyBuffers.take(), true);
            } catch (IOException closing) {
                peer.drop();
            } catch (RuntimeException | Error e) {
                Log.failure(peer.identity, e);
                peer.drop();
            } finally {
                call.release();
                onReply.accept(reply);
            }
        });
    }

    private @Nullable RpcMessage run(
            CallTimer timer,
            RpcServerTransport peer,
            RpcMessage call,
            int copyUpTo,
            PooledBuffer buffer,
            boolean mayBlock) {
        boolean kept = false;
        try {
            XdrWriter out = new XdrWriter(buffer.segment());
            if (peer.isDropped() || !dispatcher.answer(timer, peer, call.bytes, out, mayBlock)) {
                return null;
            }
            timer.stop();
            kept = out.position() > copyUpTo || !out.placeable().isEmpty();
            return kept
                    ? RpcMessage.in(buffer, out.position(), out.placeable())
                    : RpcMessage.onHeap(MemorySegment.ofArray(out.toBytes()));
        } finally {
            if (!kept) {
                buffer.close();
            }
        }
    }

    /** Drops the peers that have kept the server waiting, and does so sooner while others wait for buffers. An idle peer is probed, and stays. */
    public void dropSilentPeers(long now) {
        Duration stallLimit = callBuffers.isWaitedFor() || replyBuffers.isWaitedFor()
                ? STALL_LIMIT_WHEN_SHORT
                : Timeouts.SILENCE_LIMIT;
        for (RpcServerTransport peer : peers) {
            if (peer.isWaitedFor() && peer.silence(now).compareTo(stallLimit) > 0) {
                expel(peer, "it has stalled for " + stallLimit.toSeconds() + " s");
            } else if (!peer.isWaitedFor() && peer.beginProbe(now, PROBE_INTERVAL)) {
                peer.probe();
            }
        }
    }

    /** Waits for the calls that are running. The transports close first. */
    @Override
    public void close() {
        diskThreads.close();
        callBuffers.close();
        replyBuffers.close();
    }
}
